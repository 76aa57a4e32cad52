from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError

from feedback.access.models import User
from feedback.client.errors import Invalid
from feedback.log.transactions import atomic_write


def check_password_rules(password: str, email: str) -> None:
    try:
        validate_password(password, User(email=email))
    except ValidationError as error:
        raise Invalid.field("password", " ".join(error.messages)) from None


def set_password(user: User, password: str) -> None:
    user.set_password(password)
    with atomic_write():
        user.save(update_fields=("password",))
