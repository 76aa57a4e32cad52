import re

from tests.support.project import api_with


def all_routes():
    """Each method and path that the API publishes, with `{id}` for the object that it names."""
    paths = api_with(None).ok("GET", "/openapi.json")["paths"]
    return [
        (
            method.upper(),
            re.sub(r"\{\w+}", "{id}", path.removeprefix("/api/v1").replace("{index}", "0")),
        )
        for path, methods in paths.items()
        for method in methods
    ]
