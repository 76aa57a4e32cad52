"""What agents import. Nothing here needs Django, and each framework has a module of its own.

What is public is the `__all__` of this package, and of `crewai`, `langchain`, `langgraph`, `masks`,
`runner` and `testing`. The other modules may change in any release.
"""

from typing import TYPE_CHECKING, Any

# The names in `exports` are loaded on first use. A coding agent's hook starts for every tool, and
# must be running before anything that is slow to import, or that can fail to.
if TYPE_CHECKING:
    from feedback.client.exports import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        from importlib import import_module, util

        # Python also asks this for a submodule that it has yet to import.
        is_plain = name.isidentifier() and not name.startswith("_")
        if name == "__all__" or (is_plain and not util.find_spec(f"{__name__}.{name}")):
            exports = import_module(f"{__name__}.exports")
            if name in {"__all__", *exports.__all__}:
                return globals().setdefault(name, getattr(exports, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
