"""Redis and RabbitMQ addresses, spelled so that every library verifies the server.

Left alone, Kombu accepts any certificate from Redis and any name from RabbitMQ, and it reads the
options of a URL otherwise than redis-py does.
"""

from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from feedback.client.errors import Misconfigured

_WITH_TLS = {
    **dict.fromkeys(("redis", "rediss"), "rediss"),
    **dict.fromkeys(("amqp", "amqps", "pyamqp"), "amqps"),
}
_YES = dict.fromkeys(("true", "yes", "on", "1"), "true")
_NO = dict.fromkeys(("false", "no", "off", "0"), "false")
#: To a client, an optional certificate is a required one.
_REQUIRED = dict.fromkeys(("required", "cert_required", "optional", "cert_optional"), "required")
_NONE = dict.fromkeys(("none", "cert_none"), "none")
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def verifying(url: str, setting: str) -> str:
    """If the URL asks for TLS in any way, it checks certificate and name unless it says not to."""
    start, _, query = url.partition("?")
    scheme, separator, rest = start.partition("://")
    if not separator or (scheme := scheme.lower()) not in _WITH_TLS:
        return url
    options = {name.lower(): value for name, value in parse_qsl(query)}
    is_asked = _choice(options, "ssl", _NO | _YES, setting) == "true"
    options.pop("ssl", None)
    if is_asked or scheme == _WITH_TLS[scheme] or any(name.startswith("ssl_") for name in options):
        scheme, options = _WITH_TLS[scheme], options | _checks(options, setting)
    return f"{scheme}://{rest}?{urlencode(options)}".removesuffix("?")


def is_unverified(url: str) -> bool:
    """Whether a URL that `verifying` gave has a check switched off."""
    return "ssl_check_hostname=false" in url


def _checks(options: dict[str, str], setting: str) -> dict[str, str]:
    for name in _FILES:
        if name in options and not Path(options[name]).is_file():
            raise Misconfigured(f"In {setting}, {name} must name a file: {options[name]} is none.")
    certificate = _choice(options, "ssl_cert_reqs", _REQUIRED | _NONE, setting)
    name = _choice(options, "ssl_check_hostname", _YES | _NO, setting)
    return {
        "ssl_cert_reqs": certificate,
        "ssl_check_hostname": "false" if certificate == "none" else name,
    }


def _choice(options: dict[str, str], name: str, meanings: dict[str, str], setting: str) -> str:
    """Read an option, whose default is the first meaning. No error quotes the URL's password."""
    choices = list(dict.fromkeys(meanings.values()))
    given = options.get(name, choices[0]).lower().removeprefix("ssl.")
    if given not in meanings:
        raise Misconfigured(f"In {setting}, {name} must be {' or '.join(choices)}.")
    return meanings[given]
