"""Adding, changing and removing endpoints, and asking for a send by hand."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from feedback.client.errors import Conflict, Invalid, NotFound
from feedback.domain.actors import Actor, Permission
from feedback.log.writing import Log, writing
from feedback.outbound.sealing import seal
from feedback.outbound.transport import check_reachable
from feedback.work import outbox
from feedback.work.models import Job
from notifications.webhooks.entries import CONTENT, origin_of
from notifications.webhooks.models import Endpoint
from notifications.webhooks.queries import (
    TEST_JOB,
    endpoints_of,
    find_endpoint,
    history_of,
    ordering_key_of,
)
from notifications.webhooks.signing import new_secret
from notifications.webhooks.wire import EndpointDraft, EndpointName, Rotation

#: Each endpoint adds work to every write in its project.
MOST_ENDPOINTS = 20


def save_endpoint(name: str, draft: EndpointDraft, *, actor: Actor) -> tuple[Endpoint, str | None]:
    """Store an endpoint, or change the one of that name. A new one comes with its secret."""
    check_endpoint(name, draft, actor=actor)
    return store_endpoint(name, draft, actor=actor)


def check_endpoint(name: str, draft: EndpointDraft, *, actor: Actor) -> None:
    """This waits for DNS, so a caller that takes the project's lock itself must call it first."""
    actor.require(Permission.MANAGE)
    EndpointName.from_input({"name": name})
    if draft.is_enabled:
        check_reachable(draft.url)


def store_endpoint(name: str, draft: EndpointDraft, *, actor: Actor) -> tuple[Endpoint, str | None]:
    actor.require(Permission.MANAGE)
    columns = draft.model_dump(exclude={"url"}) | {"origin": origin_of(draft.url)}
    with writing(actor) as log:
        if stored := endpoints_of(actor).filter(name=name).first():
            if any(getattr(stored, field) != value for field, value in draft):
                stored.sealed_url = seal(draft.url, meant_for=stored.sealed_for)
                _change(log, "webhook.changed", stored, **columns, is_gone=False)
            return stored, None
        if endpoints_of(actor).count() >= MOST_ENDPOINTS:
            raise Invalid.field("name", f"would be one more than {MOST_ENDPOINTS} endpoints")
        new = Endpoint(project_id=actor.project_id, name=name, **columns)
        new.sealed_url = seal(draft.url, meant_for=new.sealed_for)
        secret, new.sealed_secret = new_secret(new)
        new.save(force_insert=True)
        _append(log, "webhook.added", new, {"name": name, **columns})
    return new, secret


def rotate_secret(name: str, rotation: Rotation, *, actor: Actor) -> tuple[Endpoint, str]:
    """Make a new secret. The old secret signs too, until the receiver has had time to switch."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        endpoint = find_endpoint(name, actor=actor)
        endpoint.sealed_old_secret = endpoint.sealed_secret if rotation.overlap else None
        secret, endpoint.sealed_secret = new_secret(endpoint)
        ends_at = log.now + timedelta(seconds=rotation.overlap) if rotation.overlap else None
        _change(log, "webhook.rotated", endpoint, overlap_ends_at=ends_at)
    return endpoint, secret


def disable_as_gone(called: Endpoint) -> None:
    """Disable an endpoint that answered 410, unless its address has changed since the call."""
    with writing(Actor.system(called.project_id)) as log:
        endpoint = Endpoint.objects.enabled().filter(pk=called.pk).first()
        if endpoint is not None and endpoint.url == called.url:
            _change(log, "webhook.disabled", endpoint, is_enabled=False, is_gone=True)


def remove_endpoint(name: str, *, actor: Actor) -> Endpoint:
    """Forget the endpoint's address and secrets, and dismiss the sends that it was still owed."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        endpoint = find_endpoint(name, actor=actor)
        endpoint.removed_at = log.now
        endpoint.sealed_url = endpoint.sealed_secret = endpoint.sealed_old_secret = None
        endpoint.save()
        owed = history_of(endpoint).filter(state__in=(Job.State.PENDING, Job.State.FAILED))
        owed.update(state=Job.State.DISMISSED, finished_at=log.now, lease_ends_at=None)
        _append(log, "webhook.removed", endpoint, {})
    return endpoint


def send_test(name: str, *, actor: Actor) -> Job:
    """A test has its own ordering key, so it does not wait behind a send that is backing off."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        endpoint = _enabled_endpoint(name, actor)
        payload = {"to": endpoint.name, "type": "webhook.test", "actor": actor.id}
        key = f"{ordering_key_of(endpoint)}:test"
        test = outbox.enqueue(log, TEST_JOB, about=endpoint.id, payload=payload, ordering_key=key)
    return history_of(endpoint).get(pk=test.pk)


def resend(name: str, send_id: UUID, *, actor: Actor) -> Job:
    """The `webhook-id` stays the same. A finished send gets a new job, and any other is retried."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        endpoint = _enabled_endpoint(name, actor)
        send = history_of(endpoint).exclude(kind=TEST_JOB).filter(pk=send_id).first()
        if send is None:
            raise NotFound(f"This endpoint has no send {send_id} of an entry.")
        if send.state == Job.State.DONE:
            send = outbox.enqueue(
                log,
                send.kind,
                about=send.about,
                payload=send.payload,
                ordering_key=ordering_key_of(endpoint),
            )
        else:
            outbox.retry(send.id, actor=actor)
    return history_of(endpoint).get(pk=send.pk)


def _enabled_endpoint(name: str, actor: Actor) -> Endpoint:
    endpoint = find_endpoint(name, actor=actor)
    if not endpoint.is_enabled:
        raise Conflict(f"{endpoint.name} is disabled. Enable it first.")
    return endpoint


def _change(log: Log, entry_type: str, endpoint: Endpoint, **columns: Any) -> None:
    for name, value in columns.items():
        setattr(endpoint, name, value)
    endpoint.save()
    _append(log, entry_type, endpoint, columns)


def _append(log: Log, entry_type: str, endpoint: Endpoint, columns: dict[str, Any]) -> None:
    facts = {name: value for name, value in columns.items() if name not in CONTENT}
    content = {name: value for name, value in columns.items() if name in CONTENT}
    log.append(entry_type, about=endpoint.id, facts={"id": endpoint.id, **facts}, content=content)
