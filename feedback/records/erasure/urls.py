from django.urls import path

from feedback.records.erasure import views

urlpatterns = [
    path("settings/erasure/", views.erasure, name="erasure"),
    path("settings/retention/", views.set_retention, name="retention"),
]
