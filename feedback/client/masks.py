"""Masking credentials before they are stored, and putting them back into an answer."""

import copy
import re
from collections.abc import Iterable
from typing import Any

from feedback.client.documents import value_at, walk
from feedback.client.wire.deliveries import Refill

MASK = "[masked]"

# A name counts when it ends in one of these words: `api_key` and `authToken`, not `max_tokens`.
_CREDENTIAL_WORDS = (
    r"password|passwd|passphrase|secret|credentials?|authorization|cookie|token"
    r"|(?:api|access|secret|private|signing)[-_ ]?key"
)
_CREDENTIAL_NAME = re.compile(rf"(?:^|[-_. ])(?:{_CREDENTIAL_WORDS})$", re.IGNORECASE)
_HARMLESS_NAME = re.compile(r"(?:page|next|continuation|stop|eos|first|last)[-_ ]token$", re.IGNORECASE)
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")

# In running text, what a mask hides is also hidden from the reviewer. So each pattern takes only
# characters of a token: a command cannot ride along unseen behind `password=`.
_CREDENTIAL_IN_TEXT = re.compile(
    r"""(?x)
      \b(?:sk-[\w-]{20,} | [sr]k_(?:live|test)_\w{16,} | gh[pousr]_\w{30,} | github_pat_\w{30,}
         | xox[abprs]-[\w-]{10,} | AKIA[0-9A-Z]{16} | fd[kp]_[\w-]{40,}
         | eyJ[\w-]{8,1000}\.eyJ[\w-]{8,}\.[\w-]{8,})
    | (?<=Bearer\ )[\w.~+/=-]{16,}
    | (?P<keep>://[^\s:/@]{1,100}:)[\w.~%+!=-]{1,200}(?=@)
    | (?P<name>(?i:password|secret|api[-_]?key|(?:access|auth)[-_]?token)(?:=["']?|["']:\ ?["']))
      [\w.~+/=-]{6,}
    | -----BEGIN[A-Z ]{0,20}\ PRIVATE\ KEY-----[A-Za-z0-9+/=\r\n]+
    """,
    re.ASCII,
)
# A known secret is masked wherever else it is quoted, if it is unlikely to be an ordinary word.
_QUOTABLE_SECRET = re.compile(r"(?=.*[\W\d_])\S{8,}")
_MOST_QUOTED_SECRETS = 50


def names_credential(name: str) -> bool:
    words = _WORD_START.sub("_", name[-64:])
    return bool(_CREDENTIAL_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def mask_credentials(document: Any) -> Any:
    """A copy of the document with credentials masked, found by their names and their shapes."""
    secrets: set[str] = set()
    masked = _mask(document, secrets, hidden=False)
    quotable = sorted(filter(_QUOTABLE_SECRET.fullmatch, secrets), key=lambda s: (-len(s), s))
    return _mask_quotes(masked, quotable[:_MOST_QUOTED_SECRETS]) if quotable else masked


def _mask(document: Any, secrets: set[str], *, hidden: bool) -> Any:
    if isinstance(document, dict):
        return {
            key: _mask(value, secrets, hidden=hidden or names_credential(key))
            for key, value in document.items()
        }
    if isinstance(document, list):
        return [_mask(item, secrets, hidden=hidden) for item in document]
    if document is None or isinstance(document, bool) or document == "":
        return document
    if hidden:
        secrets.add(str(document))
        return MASK
    if isinstance(document, str):
        return _CREDENTIAL_IN_TEXT.sub(lambda m: (m["keep"] or m["name"] or "") + MASK, document)
    return document


def _mask_quotes(document: Any, secrets: list[str]) -> Any:
    if isinstance(document, dict):
        return {key: _mask_quotes(value, secrets) for key, value in document.items()}
    if isinstance(document, list):
        return [_mask_quotes(item, secrets) for item in document]
    if isinstance(document, str):
        for secret in secrets:
            document = document.replace(secret, MASK)
    return document


def credential_names_in(document: Any) -> list[str]:
    names = (path[-1] for path, _ in walk(document) if path)
    return [name for name in names if isinstance(name, str) and names_credential(name)]


def refill(answer: Any, refills: Iterable[Refill], live_prompt: Any) -> Any:
    """The answer with each masked value taken from the live pause."""
    root = [copy.deepcopy(answer)]
    for place in refills:
        *parent, last = (0, *place.target)
        value_at(root, parent)[last] = value_at(live_prompt, place.source)
    return root[0]
