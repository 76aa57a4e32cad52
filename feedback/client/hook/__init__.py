"""`python -m feedback.client.hook`: what coding agents run before and after a tool.

It runs for every tool, so only `review` imports more than the standard library, and it is imported
only when there is something to tell the desk.
"""
