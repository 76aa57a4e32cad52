from django.urls import path

from notifications.email import views

urlpatterns = [
    path("", views.overview, name="email"),
    path("preference/", views.choose, name="email_preference"),
]
