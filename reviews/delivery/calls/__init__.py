"""Tool calls: requests whose caller collects the answer, runs the tool, and reports back.

A call is a request with a delivery, like a pause. It has a `Thread` row of its own, which holds
only its lease, so no call waits for another. Its event's `thread_id` is the caller's session.
"""
