"""Who may use the console, and what they did."""

from django.urls import path

from memoryconsole.pages.access import account, activity, keys, users

urlpatterns = [
    path("account/", account.account, name="account"),
    path("activity/", activity.activity, name="activity"),
    path("keys/", keys.keys, name="keys"),
    path("keys/<int:pk>/revoke/", keys.revoke, name="revoke_key"),
    path("keys/<int:pk>/person/", keys.tie, name="tie_key"),
    path("users/", users.user_list, name="users"),
    path("users/<int:pk>/role/", users.change_role, name="change_role"),
    path("users/<int:pk>/link/", users.new_link, name="new_link"),
    path("users/<int:pk>/remove/", users.remove, name="remove_user"),
    path("users/guest-links/", users.new_guest_link, name="new_guest_link"),
    path("users/guest-links/<int:pk>/end/", users.end_guest_link, name="end_guest_link"),
]
