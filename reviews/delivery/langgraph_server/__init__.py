"""LangGraph Servers: the desk finds their interrupted threads, and resumes them."""
