"""The desk connects to an address, and still checks the certificate against the name."""

import ssl

import pytest

from feedback.outbound import transport
from tests.reviews.delivery.langgraph_server.stored import Stored
from tests.support.certificates import self_signed


@pytest.mark.usefixtures("loopback_allowed")
def test_only_the_certificates_own_name_gets_the_key(project, canned, names, tmp_path, monkeypatch):
    file = self_signed("agents.example", tmp_path / "server.pem")
    serving, trusting = map(ssl.SSLContext, (ssl.PROTOCOL_TLS_SERVER, ssl.PROTOCOL_TLS_CLIENT))
    serving.load_cert_chain(file)
    trusting.load_verify_locations(file)
    monkeypatch.setattr(transport, "_ssl_context", lambda: trusting)
    server = canned(tls=serving)
    names["agents.example"] = names["other.example"] = ["127.0.0.1"]

    right, wrong = (
        Stored(project, f"https://{host}:{server.server_port}", name=host, key="a-key")
        for host in ("agents.example", "other.example")
    )

    assert right.scan() is None
    assert "CERTIFICATE_VERIFY_FAILED" in wrong.scan()
    assert len(server.calls) == 2
