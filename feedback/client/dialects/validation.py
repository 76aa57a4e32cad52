"""Running `jsonschema`. Also a program, for checks that may have to be killed.

It imports nothing of ours, so that it starts quickly.
"""

import faulthandler
import json
import sys
from typing import Any

LONGEST_CAUSE = 300


def validator_class(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    try:
        return validator_for(schema, default=Draft202012Validator)
    except ValueError:
        return Draft202012Validator


def find_faults(schema: dict[str, Any], value: Any) -> list[tuple[list[str | int], str]]:
    from referencing import Registry

    kind = validator_class(schema)
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    return [([*e.absolute_path], e.message[:LONGEST_CAUSE]) for e in validator.iter_errors(value)]


if __name__ == "__main__":
    # It ends itself, so it does not spin on if the desk is killed meanwhile.
    faulthandler.dump_traceback_later(float(sys.argv[1]), exit=True)
    json.dump(find_faults(*json.load(sys.stdin)), sys.stdout)
