"""Records in which one word is everywhere that a user can put text."""

from uuid import uuid4

from tests.support.samples import approval, event


def new_word():
    return f"w{uuid4().hex[:12]}"


def wordy_event(project, word, **fields):
    body = event(
        source=word,
        category=word,
        target={"type": word, "id": word, "metadata": {word: word}},
        payload={word: word},
        metadata={word: word},
        feedback_type=word,
        idempotency_key=f"{word}-{uuid4()}",
        subject_id=word,
        execution_context={"thread_id": word, "node_id": word, "metadata": {word: word}},
        provenance={"run_id": word, "summary": word},
    )
    return project.agent.ok("POST", "/feedback", body | fields)


def wordy_pause(project, word, *, graph="g"):
    thread = {"graph": graph, "thread_id": word}
    token = project.agent.ok("POST", "/threads/lease", thread | {"carried": {"who": word}})["token"]
    pause = {
        "title": word,
        "prompt": approval({"to": word, "amount": 80}, description=word),
        "interrupt_id": word,
        "fingerprint": word,
        "subject_id": word,
        "requested_by": word,
        "attachments": [{"name": word, "text": word}, {"url": f"https://example.com/{word}"}],
        "links": [{"url": f"https://example.com/{word}", "label": word}],
        "metadata": {word: word},
    }
    report = thread | {"token": token, "pauses": [pause]}
    return project.agent.ok("POST", "/threads/report", report)["requests"][0]


def edit(project, request, word, person=None):
    person = person or project.reviewer
    person.ok("POST", f"/requests/{request['id']}/comments", {"text": word})
    args = request["prompt"]["args"] | {"amount": 70}
    return person.decide(request, "edit", value=args, comment=word, note=word)


def claim(project):
    return project.agent.ok("POST", "/deliveries/claim", {"graph": "g", "resumer": "r"})["claim"]


def finish(project, request, claimed, word, state="delivered"):
    token = claimed["lease"]["token"]
    outcome = {"token": token, "state": state, "cause": word, "result": {word: word}}
    return project.agent.post(f"/deliveries/{request['delivery']['id']}/finish", json=outcome)


def erase(project, **named):
    return project.admin.ok("POST", "/erasures", named)
