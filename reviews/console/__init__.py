"""The web console. Each page has a module, whose views read, call an action, and render."""
