"""LangGraph: `supervise` a graph, and `ask_approval` within it."""

from feedback.client.langgraph.approval import Approval, ask_approval
from feedback.client.langgraph.supervised import SupervisedGraph, supervise
from feedback.client.langgraph.supervision import DeskWarning

__all__ = ["Approval", "DeskWarning", "SupervisedGraph", "ask_approval", "supervise"]
