from django import template

from notifications.wire import state_of

register = template.Library()
register.filter("send_state", state_of)
