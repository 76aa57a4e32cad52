"""LangGraph Servers: the desk finds their interrupted threads, and resumes them.

`worker`, and the modules that only it imports, load LangGraph's SDK. The dispatcher imports
`worker` by path, so a desk without servers never loads the SDK.
"""
