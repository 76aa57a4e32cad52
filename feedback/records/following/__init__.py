"""Following the log from outside, over HTTP and WebSocket."""
