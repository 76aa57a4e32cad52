"""Debian's Glewlwyd, a real OpenID Connect provider, on loopback and with a database of its own."""

import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
from cryptography.hazmat.primitives import serialization as pem

from tests.access.provider import CLIENT_ID, CLIENT_SECRET, rsa_key
from tests.support.processes import Process, clean_environment, free_port

_SCHEMA = Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
#: The admin's, as that schema has it. Everyone else is given the same.
_PASSWORD = "password"
_SCOPES = ["openid", "email", "offline_access"]
_CONFIGURATION = """
port={port}
bind_address="127.0.0.1"
external_url="http://127.0.0.1:{port}"
login_url="login.html"
api_prefix="api"
log_mode="console"
log_level="INFO"
cookie_secure=0
admin_scope="g_admin"
profile_scope="g_profile"
user_module_path="/usr/lib/glewlwyd/user"
user_middleware_module_path="{folder}/none"
client_module_path="/usr/lib/glewlwyd/client"
user_auth_scheme_module_path="{folder}/none"
plugin_module_path="/usr/lib/glewlwyd/plugin"
hash_algorithm="SHA512"
database={{ type="sqlite3" path="{folder}/glewlwyd.db" }}
"""


class Glewlwyd:
    def __init__(self, port):
        self._api = f"http://127.0.0.1:{port}/api"
        self.issuer = f"{self._api}/oidc"
        self._admin = self._signed_in("admin")

    def serve_openid(self, redirect_uri):
        """Each refresh token works once, and one that is used twice ends its successors too."""
        key = rsa_key("ours")
        private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
        public = key.public_key().public_bytes(
            pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo
        )
        for scope in _SCOPES[1:]:
            self._manage("POST", "scope/", {"name": scope, "password_required": True})
        parameters = {
            "iss": self.issuer,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": private.decode(),
            "cert": public.decode(),
            "jwks-show": True,
            "auth-type-code-enabled": True,
            "auth-type-refresh-enabled": True,
            "refresh-token-one-use": "always",
            "access-token-duration": 60,
            "pkce-allowed": True,
            "email-claim": "mandatory",
            "allowed-scope": _SCOPES,
        }
        plugin = {"module": "oidc", "name": "oidc", "parameters": parameters}
        self._manage("POST", "mod/plugin/", plugin)
        client = {
            "client_id": CLIENT_ID,
            "client_secret": CLIENT_SECRET,
            "confidential": True,
            "redirect_uri": [redirect_uri],
            "authorization_type": ["code", "refresh_token"],
            "token_endpoint_auth_method": ["client_secret_basic"],
            "scope": [],
        }
        self._manage("POST", "client/", client)

    def add(self, email):
        self._manage("POST", "user/", _user(email) | {"password": _PASSWORD})

    def set_enabled(self, email, is_enabled):
        self._manage("PUT", f"user/{_name(email)}", _user(email) | {"enabled": is_enabled})

    def revoke_tokens(self, email):
        self._manage("DELETE", f"oidc/token/?impersonate={_name(email)}")

    def remove(self, email):
        self._manage("DELETE", f"user/{_name(email)}")

    def authorize(self, email, url):
        """Do what its login page does, and return where it sends the browser."""
        with closing(self._signed_in(_name(email))) as browser:
            grant = {"scope": " ".join(_SCOPES)}
            browser.put(f"{self._api}/auth/grant/{CLIENT_ID}", json=grant).raise_for_status()
            return browser.get(f"{url}&g_continue").headers["Location"]

    def close(self):
        self._admin.close()

    def _signed_in(self, name):
        browser = httpx.Client()
        credentials = {"username": name, "password": _PASSWORD}
        browser.post(f"{self._api}/auth/", json=credentials).raise_for_status()
        return browser

    def _manage(self, method, path, body=None):
        answer = self._admin.request(method, f"{self._api}/{path}", json=body)
        assert answer.is_success, answer.text


def _name(email):
    return email.partition("@")[0]


def _user(email):
    return {"username": _name(email), "email": email, "scope": _SCOPES, "enabled": True}


@contextmanager
def running_glewlwyd(folder):
    port = free_port()
    with closing(sqlite3.connect(folder / "glewlwyd.db")) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {_SCHEMA.read_text()}")
    (folder / "none").mkdir()
    (configuration := folder / "glewlwyd.conf").write_text(
        _CONFIGURATION.format(port=port, folder=folder)
    )
    command = ["glewlwyd", f"--config-file={configuration}"]
    with Process(command, env=clean_environment()) as process:
        process.wait_for_output("Glewlwyd started")
        with closing(Glewlwyd(port)) as started:
            yield started
