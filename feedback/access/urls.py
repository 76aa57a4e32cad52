"""Of allauth's routes, only those that need no mail."""

from allauth.account import views as allauth
from django.urls import include, path

from feedback.access.views import keys, members, welcome
from feedback.access.visitors import members_only

urlpatterns = [
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-out/", allauth.logout, name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("welcome/<str:secret>/", welcome.welcome, name="welcome"),
    path("settings/", keys.account, name="account"),
    path(
        "settings/password/", members_only(allauth.password_change), name="account_change_password"
    ),
    path("settings/password/set/", members_only(allauth.password_set), name="account_set_password"),
    path("settings/members/", members.members, name="members"),
    path("settings/members/<uuid:member_id>/link/", members.new_link, name="new_link"),
    path("settings/members/<uuid:member_id>/deactivate/", members.deactivate, name="deactivate"),
    path("settings/keys/", keys.keys, name="keys"),
    path("settings/keys/<uuid:key_id>/revoke/", keys.revoke, name="revoke_key"),
    path("", include("feedback.records.erasure.urls")),
]
