"""Checking an evidence file, with no desk: `python -m feedback.client.evidence FILE --keys KEYS`.

The signature shows that the file is as the desk wrote it. The hashes show that the entries had not
been changed between their logging and the export.
"""

import argparse
import json
import re
import sys
from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from feedback.client.errors import Misconfigured
from feedback.client.signatures import KEYS_PATH, BadSignature, read_keys, signed_claims

SIGNATURE_KIND = "evidence+jwt"
#: The signature covers every byte before this, and only `"}` and a line break may follow it.
BEFORE_SIGNATURE = ',\n"signature": "'
HASHED = (
    *("previous_hash", "project_id", "position", "type", "version", "occurred_at"),
    *("actor", "via", "about", "facts", "content_digest"),
)
_SIGNATURE = re.compile(rb'([\w.-]+)"}\n')
_ANY_SIGNATURE = re.compile(rb'"signature":\s*"[\w.-]+"\s*}\s*\Z')


@dataclass(frozen=True)
class EvidenceReport:
    #: A sentence for each fault. The file is sound if there are none.
    faults: list[str]
    #: What a sound file proves.
    summary: str = ""


def check_evidence(file: bytes, keys: Mapping[str, Any]) -> EvidenceReport:
    """`keys` must have come from the desk, and not with the file."""
    hashes = check_hashes(file)
    try:
        claims = _claims_on(file, keys)
    except BadSignature as fault:
        return EvidenceReport([str(fault), *hashes.faults])
    if hashes.faults:
        return hashes
    when = datetime.fromtimestamp(claims["iat"], UTC)
    signed = f"Signed by {claims['iss']} on {when:%Y-%m-%d at %H:%M} UTC, with key {claims['kid']}."
    return EvidenceReport([], f"{signed}\n{hashes.summary}")


def check_hashes(file: bytes) -> EvidenceReport:
    """Check all that needs no signature. A forger can make a file that passes these checks."""
    try:
        evidence = json.loads(file)
        faults = [*_faults_in_entries(evidence), *_faults_in_attachments(evidence)]
        head = bytes.fromhex(evidence["head"]["hash"]).hex()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return EvidenceReport(["This is not a whole evidence file. It may have been cut short."])
    summary = f"{len(evidence['entries'])} entries checked, head {head}"
    return EvidenceReport(faults, "" if faults else summary)


def _claims_on(file: bytes, keys: Mapping[str, Any]) -> dict[str, Any]:
    signed, found, rest = file.rpartition(BEFORE_SIGNATURE.encode())
    if not found or (signature := _SIGNATURE.fullmatch(rest)) is None:
        raise BadSignature(
            "The file does not end in a signature. It was changed or reformatted, or release 0.1 "
            "wrote it. Export it again. For a file of 0.1, --unsigned checks the hashes alone."
        )
    claims = signed_claims(signature[1].decode(), keys, kind=SIGNATURE_KIND)
    if claims["sha256"] != sha256(signed).hexdigest():
        raise BadSignature("The file was changed after the desk signed it.")
    return claims


def _faults_in_entries(evidence: dict[str, Any]) -> Iterator[str]:
    entries, head = evidence["entries"], evidence["head"]
    erased, hashes = _stand_ins(entries), {entry["position"]: entry["hash"] for entry in entries}
    for entry in entries:
        at, hashed = entry["position"], [entry[name] for name in HASHED]
        if entry["hash"] != _digest(json.dumps(hashed, separators=(",", ":"))):
            yield f"Position {at:d} does not match its hash."
        expected = erased.get((entry["about"], at), entry["content_digest"])
        if _digest(f"{entry['salt']}\n{entry['content']}") != expected:
            yield f"Position {at:d} has content that was changed."
        if hashes.get(at - 1, entry["previous_hash"]) != entry["previous_hash"]:
            yield f"Position {at:d} does not follow the entry before it."
    if hashes.get(head["position"], head["hash"]) != head["hash"]:
        yield f"Position {head['position']:d} is not the head."


def _stand_ins(entries: list[dict[str, Any]]) -> dict[tuple[str, int], str]:
    """The digests of what erasures put in place of content, by the entry's subject and position."""
    return {
        (entry["about"], int(position)): digest
        for entry in entries
        if entry["type"].endswith(".erased")
        for position, digest in json.loads(entry["facts"])["stand_ins"].items()
    }


def _faults_in_attachments(evidence: dict[str, Any]) -> Iterator[str]:
    filings = (e for e in evidence["entries"] if e["type"] == "request.filed" and e["content"])
    attached = (file for e in filings for file in json.loads(e["content"]).get("attachments", []))
    named = {bytes.fromhex(file["sha256"]).hex() for file in attached if "sha256" in file}
    held = {sha256(b64decode(file["data"])).hexdigest() for file in evidence.get("files", [])}
    yield from (f"File {each} is missing or was changed." for each in sorted(named - held))
    yield from (f"File {each} belongs to no request." for each in sorted(held - named))


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    given = parser.parse_args(arguments)
    try:
        file = given.file.read_bytes()
        if given.unsigned and _ANY_SIGNATURE.search(file):
            raise Misconfigured("This file is signed, so check it with --keys.")
        report = (
            check_hashes(file) if given.unsigned else check_evidence(file, read_keys(given.keys))
        )
    except (OSError, Misconfigured) as error:
        parser.exit(2, f"Nothing was checked. {error}\n")
    if report.faults:
        sys.exit("\n".join(report.faults))
    sys.stdout.write(f"{report.summary}\n")
    if given.unsigned:
        sys.stdout.write(
            "No signature was checked. Names, runs and messages may have been changed, and "
            "entries left out or made up.\n"
        )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m feedback.client.evidence", description="Check an evidence file."
    )
    parser.add_argument("file", type=Path, metavar="FILE")
    trust = parser.add_mutually_exclusive_group(required=True)
    trust.add_argument("--keys", help=f"the desk's address, or a saved copy of its /{KEYS_PATH}")
    trust.add_argument(
        "--unsigned", action="store_true", help="check only the hashes, for a file of release 0.1"
    )
    return parser


if __name__ == "__main__":
    main()
