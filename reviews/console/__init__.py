"""The web console: the inbox, the request page and the graphs page."""
