"""Handing a mail to the operator's server, and reading its answer as try later or give up."""

import smtplib
import ssl
from contextlib import suppress

from django.conf import settings
from django.core.mail import EmailMessage, mailers

from feedback.contracts import GiveUp, TryLater

_CHECK_THE_URL = "The operator should check the server, and FEEDBACK_EMAIL_URL."
_CURES = {
    smtplib.SMTPAuthenticationError: "Check the user and password in FEEDBACK_EMAIL_URL.",
    smtplib.SMTPSenderRefused: "Check FEEDBACK_EMAIL_FROM, and the user in FEEDBACK_EMAIL_URL.",
    smtplib.SMTPRecipientsRefused: "Check this person's address.",
}


def can_mail() -> bool:
    return bool(settings.MAILERS)


def hand_over(mail: EmailMessage, *, is_secret: bool = False) -> None:
    """Send a mail. With `is_secret`, errors omit the server's reply, which may quote a link."""
    if not can_mail():
        raise GiveUp("This worker has no FEEDBACK_EMAIL_URL. Set it, and then retry.")
    mailer = mailers.default
    try:
        mailer.open()
        mailer.send_messages([mail])
    except OSError as error:
        raise _failure(error, is_secret) from None
    except ValueError as error:
        raise GiveUp(f"The mail cannot be addressed. {error}") from None
    finally:
        with suppress(OSError):  # The server has the mail, so a failed QUIT does not matter.
            mailer.close()


def _failure(error: OSError, is_secret: bool) -> Exception:
    match error:
        case smtplib.SMTPRecipientsRefused():
            code, words = next(iter(error.recipients.values()))
            return _refusal(error, code, "" if is_secret else words)
        case smtplib.SMTPResponseException():
            return _refusal(error, error.smtp_code, "" if is_secret else error.smtp_error)
        case smtplib.SMTPNotSupportedError() | ssl.SSLCertVerificationError():
            return GiveUp(f"The mail server cannot be used: {error} {_CHECK_THE_URL}")
    return TryLater(f"The mail server could not be reached: {error}. {_CHECK_THE_URL}")


def _refusal(error: OSError, code: int, words: bytes | str) -> Exception:
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    quoted = " ".join(text.split())[:300].rstrip(".")
    said = f"The mail server answered {code}{quoted and ': '}{quoted}."
    if code // 100 == 5:
        return GiveUp(f"{said} {_CURES.get(type(error), _CHECK_THE_URL)}")
    return TryLater(f"{said} If this lasts, look in its log.")
