"""Recording an agent's failures as feedback."""

from feedback.client.langchain.handler import FeedbackCallbackHandler
from feedback.client.langchain.tools import capture_tool_feedback

__all__ = ["FeedbackCallbackHandler", "capture_tool_feedback"]
