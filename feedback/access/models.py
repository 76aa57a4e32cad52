from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models

from feedback.domain.actors import ROLE_PERMISSIONS, Actor, Permission, Role, Via
from feedback.log.fields import DocumentField, new_id
from feedback.log.models import Project


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").lower())


class User(AbstractBaseUser):
    """An account to sign in with. What it may do comes only from its memberships."""

    USERNAME_FIELD = "email"
    EMAIL_FIELD = "email"

    id = models.UUIDField(primary_key=True, default=new_id)
    email = models.EmailField(unique=True)
    is_active = models.BooleanField(default=True)

    objects: ClassVar[UserManager] = UserManager()


class Member(models.Model):
    """A person in a project. Never deleted, so that the log's actors keep their names."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    user = models.ForeignKey(User, models.DO_NOTHING, db_constraint=False)
    email = models.EmailField()
    role = models.CharField(max_length=16, choices=[(role.value, role.title()) for role in Role])
    slack_id = models.CharField(max_length=32, null=True)
    is_active = models.BooleanField(default=True)
    created_at = models.DateTimeField()

    class Meta:
        constraints = (
            models.UniqueConstraint("project", "email", name="member_email"),
            models.UniqueConstraint("project", "slack_id", name="member_slack_id"),
        )

    def __str__(self) -> str:
        return self.email

    @property
    def actor_id(self) -> str:
        return f"member:{self.id}"

    def as_actor(self, via: Via) -> Actor:
        permissions = ROLE_PERMISSIONS[Role(self.role)]
        return Actor(self.actor_id, self.project_id, via, permissions, self.email, self.email)


class Key(models.Model):
    """An agent's key or, with a `member`, a person's token. Only its hash is kept."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT)
    member = models.ForeignKey(Member, models.PROTECT, null=True)
    name = models.TextField()
    #: The first few characters, to tell keys apart by.
    prefix = models.CharField(max_length=16)
    secret_hash = models.CharField(max_length=64, unique=True)
    scopes = DocumentField(default=list)
    graphs = DocumentField(default=list)
    queues = DocumentField(default=list)
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    @property
    def actor_id(self) -> str:
        return f"key:{self.id}"

    def as_actor(self) -> Actor:
        if self.member is not None:
            return self.member.as_actor(Via.API)
        return Actor(
            self.actor_id,
            self.project_id,
            Via.API,
            frozenset(map(Permission, self.scopes)),
            self.name,
            graphs=frozenset(self.graphs),
            queues=frozenset(self.queues),
        )


class OldSecret(models.Model):
    """A key's secret from before a rotation, which works until the overlap ends."""

    secret_hash = models.CharField(max_length=64, primary_key=True)
    # No constraint, so that `rebuild` can remove a key that the log does not know.
    key = models.ForeignKey(Key, models.DO_NOTHING, db_constraint=False, related_name="old_secrets")
    prefix = models.CharField(max_length=16)
    ends_at = models.DateTimeField()


class OneTimeLink(models.Model):
    """A link that works once. Only its hash is kept."""

    class Purpose(models.TextChoices):
        FIRST_ADMIN = "first-admin"
        SIGN_IN = "sign-in"
        CHOOSE_PASSWORD = "choose-password"  # noqa: S105
        RESET_PASSWORD = "reset-password"  # noqa: S105

    secret_hash = models.CharField(max_length=64, primary_key=True)
    purpose = models.CharField(max_length=16, choices=Purpose)
    user = models.ForeignKey(User, models.CASCADE, null=True)
    expires_at = models.DateTimeField()


class AskedReset(models.Model):
    """A wish for a new password, until the next sweep. Without a `user`, it was for nobody."""

    id = models.UUIDField(primary_key=True, default=new_id)
    user = models.ForeignKey(User, models.CASCADE, null=True)


class Tally(models.Model):
    """The tries that someone has made at something that is throttled."""

    digest = models.CharField(max_length=64, primary_key=True)
    tries = models.PositiveIntegerField(default=0)
    ends_at = models.DateTimeField(db_index=True)
