"""What looks like a secret, in a value whose name only says that it may be one."""

import re

_HEADER = re.compile(
    r"""(?x)
      (?i:basic|bearer|token|bot|api-?key|key|negotiate|ntlm|ssws|dpop)\ [\w.~+/=:-]++
    | (?i:digest|oauth|aws4-[\w-]++|hawk|signature|token)\ \w++=.*+
    | (?i:[\w.-]{0,20}?(?:sess|session|sessid|sessionid|session_id|sid))=\d++
    | [\w.-]++=(?![\d.]++$)[^\s;]++(?:;\ ?[\w.-]++(?:=[^;]*+)?)*+;?
    """,
    re.ASCII,
)
_ONE_WORD = re.compile(r"[\w.~+/=!@#$%^&*:|-]{5,}+", re.ASCII)
_LONG_WORD = re.compile(r"[\w.~+/=-]{16,}+", re.ASCII)
#: Things that a reviewer has to see, and that are no words.
_WELL_KNOWN = re.compile(
    r"""(?x)
      (?:[a-z_]++=)?[$+-]?[\d.]++(?:%|[A-Z]{3,4})?    # an amount
    | \d{4}-\d\d-\d\d[T\d:.+Z-]*+                       # a time
    | [\w.+-]++@[a-z\d-]++(?:\.[a-z]{2,}+)++            # a mail address
    | 0x[\da-fA-F]{40}                                  # the address of a wallet or a contract
    | [A-Z]{2}\d\d[A-Z]{0,4}+\d{8,26}+[A-Z\d]{0,3}      # an IBAN
    | [A-Z]{1,8}+[-#/]?\d{1,12}+                        # a reference, such as an order's
    """,
    re.ASCII,
)
_BETWEEN_WORDS = re.compile(r"[-_./]+|:(?=//)|(?<=[a-z]{3})(?=[A-Z][a-z]{2})")
#: A word, a short number, or a symbol such as `1INCH`, `wstETH` or `v2`.
_READABLE = re.compile(r"[A-Z]?[a-z]{0,15}|[A-Z]{1,15}|[a-z]{0,3}[A-Z]{2,5}|[A-Z\d]{1,6}|v\d\d?")


def secrets_in(text: str) -> list[str]:
    """The whole text, or the words of it that look like a secret, or nothing."""
    whole = text.strip()
    if _HEADER.fullmatch(whole):
        return [whole]
    words = [whole] if _ONE_WORD.fullmatch(whole) else _LONG_WORD.findall(whole)
    return [word for word in words if not _is_readable(word)]


def _is_readable(word: str) -> bool:
    if _WELL_KNOWN.fullmatch(word.rstrip(".")):
        return True
    return all(map(_READABLE.fullmatch, _BETWEEN_WORDS.split(word)))
