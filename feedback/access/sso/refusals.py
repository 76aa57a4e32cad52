"""Each way that a sign-in through the provider can end badly, in the words of its page."""

from enum import Enum

_SEE_THE_LOG = "Try again. If it lasts, the desk's operator will find the cause in its log."


class Refusal(Enum):
    CANCELLED = (
        403,
        "Sign-in was cancelled",
        "You cancelled it, or the provider does not let you use this desk.",
    )
    LAPSED = (
        400,
        "This sign-in has lapsed",
        "It was begun in another browser, was used already, or took over ten minutes.",
    )
    UNREACHABLE = (503, "The provider cannot be reached", _SEE_THE_LOG)
    UNSOUND = (502, "The provider's answer was not accepted", _SEE_THE_LOG)
    NO_EMAIL = (
        403,
        "The provider gave no email address",
        "The desk knows its members by their addresses. Ask whoever runs the provider to share it.",
    )
    UNVERIFIED = (
        403,
        "Your email address is not verified",
        "The provider does not vouch for {email}. Verify it there, and try again. If you cannot, "
        "the desk's operator can trust your domain with FEEDBACK_OIDC_TRUSTED_DOMAINS.",
    )
    NOT_GOOGLES = (
        403,
        "Your email address is not verified",
        "Google vouches only for Gmail and Google Workspace accounts, and {email} is neither. "
        "Choose your work account there, or ask an admin for another way in.",
    )
    NOT_A_MEMBER = (
        403,
        "You are not a member",
        "{email} has access to no project here. Ask an admin to add that address.",
    )
    BOUND_TO_ANOTHER = (
        403,
        "This account belongs to another sign-in",
        "{email} is bound to a different account at the provider. If yours was made anew, ask the "
        "desk's operator to run `feedback-desk unbinduser`.",
    )


class Refused(Exception):
    def __init__(self, refusal: Refusal, *, email: str = "", cause: str = "") -> None:
        """`cause` is for the operator's log, never for the page."""
        super().__init__(cause)
        self.status, self.heading, detail = refusal.value
        self.detail, self.cause = detail.format(email=email), cause
