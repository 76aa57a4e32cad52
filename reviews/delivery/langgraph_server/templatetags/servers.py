from typing import Any

from django import template

from reviews.delivery.langgraph_server.models import Server
from reviews.delivery.langgraph_server.views import ServerForm

register = template.Library()


@register.simple_tag(takes_context=True)
def servers_section(context: template.Context) -> dict[str, Any]:
    """Every member sees which servers are in trouble, since their answers wait on them."""
    servers = Server.objects.stored().filter(project=context["request"].actor.project_id)
    return {"servers": list(servers.order_by("name")), "form": ServerForm()}
