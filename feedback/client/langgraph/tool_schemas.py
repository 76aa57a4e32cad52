"""The schemas of a graph's tools, for questions that name a tool and do not say what it takes."""

import logging
from collections.abc import Iterator
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from feedback.client.documents import to_json
from feedback.client.langgraph.checkpointers import Graph

logger = logging.getLogger(__name__)


def schema_of_tool(graph: Graph, node: str, name: str) -> dict[str, Any] | None:
    """Of the tool that a question from this node means. None unless it can only be one."""
    below = [each for _, each in graph.get_subgraphs(namespace=node)]
    try:
        schemas = [_schema(tool) for each in below or [graph] for tool in _tools(each, name)]
    except Exception as error:  # Pydantic cannot describe every type.
        logger.info("Edits to `%s` are not checked: its schema raised %s", name, type(error))
        return None
    return schemas[0] if schemas and all(each == schemas[0] for each in schemas) else None


def _tools(graph: Any, name: str) -> Iterator[BaseTool]:
    """The graph's own tool of that name, or else those of its subgraphs."""
    if not isinstance(graph, Pregel):
        return
    holders = [node.bound for node in graph.nodes.values() if isinstance(node.bound, ToolNode)]
    own = [each.tools_by_name[name] for each in holders if name in each.tools_by_name]
    yield from own or (tool for _, each in graph.get_subgraphs() for tool in _tools(each, name))


def _schema(tool: BaseTool) -> dict[str, Any]:
    schema: Any = tool.tool_call_schema
    return dict(to_json(schema if isinstance(schema, dict) else schema.model_json_schema()))
