from django.urls import path

from notifications.webhooks import views

urlpatterns = [
    path("", views.endpoints, name="webhooks"),
    path("<name>/", views.endpoint, name="webhook"),
    path("<name>/rotate/", views.rotate, name="rotate_webhook"),
    path("<name>/test/", views.send_test, name="test_webhook"),
    path("<name>/remove/", views.remove, name="remove_webhook"),
    path("<name>/sends/<uuid:send_id>/resend/", views.resend, name="resend_webhook"),
]
