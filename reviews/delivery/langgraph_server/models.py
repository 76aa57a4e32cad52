"""A server with its sealed key, and the threads that its last scan listed."""

from typing import Self

from django.db import models
from django.db.models.functions import Now

from feedback.client.errors import Misconfigured
from feedback.db.fields import new_id
from feedback.log.models import Project
from feedback.outbound import sealing
from feedback.work.models import Leased, LeaseQuerySet


class ServerQuerySet(LeaseQuerySet["Server"]):
    def stored(self) -> Self:
        return self.filter(removed_at=None)

    def due(self) -> Self:
        return self.stored().filter(scan_at__lte=Now()).unleased()

    def answering(self) -> Self:
        """The servers whose last scan worked.

        Only these get deliveries, so an outage costs no tries.
        """
        return self.stored().filter(scanned_at__isnull=False, problem=None)


class Server(Leased):
    """A LangGraph Server. Whoever scans it for interrupted threads holds its lease."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    name = models.TextField()
    url = models.TextField()
    has_key = models.BooleanField()
    removed_at = models.DateTimeField(null=True)

    sealed_key = models.TextField(null=True)
    scan_at = models.DateTimeField(null=True)
    scanned_at = models.DateTimeField(null=True)
    problem = models.TextField(null=True)

    objects = ServerQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                "project", "name", condition=models.Q(removed_at=None), name="server_name"
            ),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def graph(self) -> str:
        """The graph name for the server's threads.

        The prefix keeps it apart from supervised graphs.
        """
        return f"server:{self.name}"


class Listing(models.Model):
    """A thread that the last scan found interrupted or failed. It is read again once it changes."""

    id = models.BigAutoField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    #: Not a foreign key, so that a server which is removed and added again keeps its listings.
    graph = models.TextField()
    thread_id = models.TextField()
    #: The server's own timestamp. It is only compared for equality.
    updated_at = models.TextField()

    class Meta:
        constraints = (
            models.UniqueConstraint("project", "graph", "thread_id", name="listing_thread"),
        )


def seal_key(key: str, server: Server) -> str:
    return sealing.seal(key, meant_for=_meant_for(server))


def key_of(server: Server) -> str | None:
    if server.sealed_key is None:
        return None
    try:
        return sealing.unseal(server.sealed_key, meant_for=_meant_for(server))
    except sealing.Unreadable:
        raise Misconfigured(
            f"Its key cannot be decrypted. {sealing.HOW_TO_RESEAL} Or enter the key again."
        ) from None


def _meant_for(server: Server) -> str:
    """Binds a sealed key to its row and its address."""
    return f"{server.id} {server.url}"
