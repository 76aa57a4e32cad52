"""The checker passes what the desk wrote, and nothing else."""

import json
from hashlib import sha256

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.evidence import BEFORE_SIGNATURE, check_evidence, check_hashes, main
from feedback.log.models import Content
from feedback.signing.keys import Signer
from tests.reviews.audit.test_evidence import download, published_keys
from tests.support.visitors import Visitor


@pytest.fixture
def file(ours):
    return download(ours.auditor, thread=ours.thread_id)


def unsigned(file):
    """As release 0.1 wrote it."""
    return file.rpartition(BEFORE_SIGNATURE.encode())[0] + b"}\n"


def signed_by(sign, file):
    body = unsigned(file).removesuffix(b"}\n")
    token = sign({"sha256": sha256(body).hexdigest(), "iss": "https://desk.example", "iat": 0})
    return body + f'{BEFORE_SIGNATURE}{token}"}}\n'.encode()


def test_what_no_hash_covers_is_signed(ours, file):
    for true, false in (
        (f'": "{ours.email("lee")}"', '": "mallory@example.com"'),
        ('"summary": "Evidence ', '"summary": "No evidence '),
        (f'"slug": "{ours.row.slug}"', '"slug": "another"'),
    ):
        forged = file.replace(true.encode(), false.encode())
        assert check_hashes(forged).faults == []
        faults = check_evidence(forged, published_keys()).faults
        assert faults == ["The file was changed after the desk signed it."], true


def test_any_change_of_its_bytes_is_found(file):
    keys = published_keys()
    places = st.integers(0, len(file)) | st.integers(len(file) - 500, len(file))

    @given(places, st.integers(0, 2), st.binary(max_size=2) | st.sampled_from([b" ", b"A", b"="]))
    def change(at, removed, added):
        forged = file[:at] + added + file[at + removed :]
        assert bool(check_evidence(forged, keys).faults) == (forged != file)

    change()


def test_nothing_can_follow_the_signature_or_stand_in_for_it(file):
    keys, stranger = published_keys(), Ed25519PrivateKey.generate()
    ours = {"kid": keys["keys"][0]["kid"], "typ": "evidence+jwt"}
    signers = {
        "verification failed": lambda claims: jwt.encode(claims, stranger, "EdDSA", ours),
        "not among these": lambda claims: jwt.encode(claims, stranger, "EdDSA", {"kid": "x"}),
        "not valid": lambda claims: jwt.encode(claims, None, "none", ours),
        "is not valid": lambda claims: jwt.encode(claims, keys["keys"][0]["x"], "HS256", ours),
        "for something else": lambda claims: Signer().sign(claims, kind="receipt+jwt"),
    }
    forgeries = [(said, signed_by(sign, file)) for said, sign in signers.items()] + [
        ("does not end in a signature", forged)
        for forged in (
            file.removesuffix(b"}\n") + b', "actors": {}}\n',
            json.dumps(json.loads(file), indent=2).encode(),
            unsigned(file),
        )
    ]
    for said, forged in forgeries:
        (fault,) = check_evidence(forged, keys).faults
        assert said in fault


def test_the_signature_checks_as_the_manual_describes_it(file, settings):
    token = json.loads(file)["signature"]
    key = jwt.PyJWKSet.from_dict(published_keys())[jwt.get_unverified_header(token)["kid"]]
    claims = jwt.decode(token, key, ["EdDSA"], issuer=settings.PUBLIC_URL)
    assert claims["sha256"] == sha256(file[: file.rindex(b',\n"signature": ')]).hexdigest()


def test_a_signature_does_not_excuse_an_entry_that_was_altered_before_the_export(other_project):
    request = other_project.agent.file()
    filed = Content.objects.get(entry__about=request["feedback_id"], entry__type="request.filed")
    Content.objects.filter(pk=filed.pk).delete()
    try:
        file = download(Visitor(other_project.member("ada", "auditor")), request=request["id"])
    finally:
        filed.save(force_insert=True)
    faults = check_evidence(file, published_keys()).faults
    assert faults == [f"Position {filed.entry.position} has content that was changed."]


def test_the_command_says_what_it_checked_and_why_it_could_not(file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    keys = json.dumps(published_keys()).encode()
    files = {"new": file, "old": unsigned(file), "cut": file[:999], "keys": keys, "list": b"[]"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    def run(line):
        try:
            main(line.split())
        except SystemExit as stop:
            return f"Exit {stop.code} {capsys.readouterr().err}"
        return capsys.readouterr().out

    assert run("new --keys keys").startswith("Signed by http")
    assert run("old --keys keys").startswith("Exit The file does not end in a signature.")
    assert "\nNo signature was checked." in run("old --unsigned")
    assert run("new --unsigned").startswith("Exit 2 Nothing was checked. This file is signed")
    for name in ("cut", "keys", "list"):
        assert run(f"{name} --unsigned").startswith("Exit This is not a whole evidence file.")
    for line in ("new", "lost --keys keys", "new --keys lost", "new --keys new", "new --keys list"):
        assert run(line).startswith("Exit 2 "), line
