"""Old entries are never rewritten: they are lifted to today's version each time they are read."""

from feedback.client.errors import Misconfigured
from feedback.log import registry
from feedback.log.registry import Blank, Data


def lifted(entry_type: str, version: int, data: Data) -> Data:
    current = registry.entry_types[entry_type].version
    if version > current:
        raise Misconfigured(f"A newer Feedback Desk wrote {entry_type} version {version}: upgrade.")
    for step in range(version, current):
        data = registry.upcasters[entry_type, step].lift(data)
    return data


def blank_for(entry_type: str, version: int) -> Blank | None:
    current = registry.entry_types[entry_type]
    if version == current.version:
        return current.blank
    return registry.upcasters[entry_type, version].blank


def check_upcasters() -> None:
    """Fail at start-up, rather than when an old entry is first read."""
    needed = {
        (name, step)
        for name, entry_type in registry.entry_types.items()
        for step in range(1, entry_type.version)
    }
    for name, step in sorted(needed ^ registry.upcasters.keys()):
        fault = "is missing" if (name, step) in needed else "leads to no known version"
        raise Misconfigured(f"The upcaster of {name} from version {step} {fault}.")
