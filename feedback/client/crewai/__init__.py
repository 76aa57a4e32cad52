"""CrewAI: `DeskProvider` takes a flow's `@human_feedback` questions to the desk."""

from feedback.client.crewai.provider import DeskProvider, NoAnswer

__all__ = ["DeskProvider", "NoAnswer"]
