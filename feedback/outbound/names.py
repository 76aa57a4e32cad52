"""What an admin may call a place that the desk contacts. It is used in URLs."""

import re


def check_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise ValueError("must be up to 64 letters, digits, dots, dashes and underscores")
    return name
