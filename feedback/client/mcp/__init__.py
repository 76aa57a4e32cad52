"""The MCP gateway: `python -m feedback.client.mcp` puts a reviewer in front of any MCP server.

It relays JSON-RPC messages, and does not model tools, resources or prompts. So whatever it does
not know about passes through, including methods that the protocol has yet to get.
"""
