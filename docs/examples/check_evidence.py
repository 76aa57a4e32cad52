"""Checks an evidence file with nothing but Python: python check_evidence.py FILE"""

import base64
import hashlib
import json
import sys
from pathlib import Path

HASHED = (
    *("previous_hash", "project_id", "position", "type", "version", "occurred_at"),
    *("actor", "via", "about", "facts", "content_digest"),
)


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def stand_ins(entries):
    """What erasures put in place of content: its digest, by story and position."""
    return {
        (entry["about"], int(position)): digest
        for entry in entries
        if entry["type"].endswith(".erased")
        for position, digest in json.loads(entry["facts"])["stand_ins"].items()
    }


def faults_in_files(evidence):
    filings = (entry for entry in evidence["entries"] if entry["type"] == "request.filed")
    attached = (file for e in filings for file in json.loads(e["content"]).get("attachments", []))
    named = {file["sha256"] for file in attached if "sha256" in file}
    held = {
        hashlib.sha256(base64.b64decode(file["data"])).hexdigest()
        for file in evidence.get("files", [])
    }
    yield from (f"file {each} is missing or was changed" for each in sorted(named - held))
    yield from (f"file {each} belongs to no request" for each in sorted(held - named))


def faults(evidence):
    entries, head = evidence["entries"], evidence["head"]
    erased, hashes = stand_ins(entries), {entry["position"]: entry["hash"] for entry in entries}
    for entry in entries:
        at = entry["position"]
        if entry["hash"] != sha256(json.dumps([entry[n] for n in HASHED], separators=(",", ":"))):
            yield f"position {at} does not match its hash"
        expected = erased.get((entry["about"], at), entry["content_digest"])
        if sha256(f"{entry['salt']}\n{entry['content']}") != expected:
            yield f"position {at} has content that was changed"
        if hashes.get(at - 1, entry["previous_hash"]) != entry["previous_hash"]:
            yield f"position {at} does not follow the entry before it"
    if hashes.get(head["position"], head["hash"]) != head["hash"]:
        yield f"position {head['position']} is not the head"
    yield from faults_in_files(evidence)


if __name__ == "__main__":
    evidence = json.loads(Path(sys.argv[1]).read_bytes())
    if found := list(faults(evidence)):
        sys.exit("\n".join(found))
    print(f"{len(evidence['entries'])} entries checked, head {evidence['head']['hash']}")
