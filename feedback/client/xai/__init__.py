"""Sending what langgraph-xai records to the desk. Importing this does not import the library."""

from feedback.client.xai.collector import Recorder, recorder_for

__all__ = ["Recorder", "recorder_for"]
