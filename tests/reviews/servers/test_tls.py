"""The desk connects to an address, and still checks the certificate against the name."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from feedback.outbound import transport
from tests.reviews.servers.stored import Stored


def self_signed(host, file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={host}")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    certificate = draft.sign(key, hashes.SHA256()).public_bytes(pem)
    file.write_bytes(certificate + key.private_bytes(pem, form, serialization.NoEncryption()))
    return file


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
