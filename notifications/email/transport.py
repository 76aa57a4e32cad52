"""Handing a mail to the operator's server, and reading its answer as try later or give up."""

import smtplib
import ssl
from contextlib import suppress

from django.core.mail import EmailMessage, mailers

from feedback.log.outbox import GiveUp, TryLater
from notifications.email.queries import is_set_up

_CHECK_THE_URL = "The operator should check the server, and FEEDBACK_EMAIL_URL."
_CURES = {
    smtplib.SMTPAuthenticationError: "Check the user and password in FEEDBACK_EMAIL_URL.",
    smtplib.SMTPSenderRefused: "Check FEEDBACK_EMAIL_FROM, and the user in FEEDBACK_EMAIL_URL.",
    smtplib.SMTPRecipientsRefused: "Check this person's address.",
}


def hand_over(mail: EmailMessage) -> None:
    if not is_set_up():
        raise GiveUp("This worker has no FEEDBACK_EMAIL_URL. Set it, and then retry.")
    mailer = mailers.default
    try:
        mailer.open()
        mailer.send_messages([mail])
    except OSError as error:
        raise _failure(error) from None
    except ValueError as error:
        raise GiveUp(f"The mail cannot be addressed. {error}") from None
    finally:
        with suppress(OSError):  # A server that has taken the mail need not say goodbye.
            mailer.close()


def _failure(error: OSError) -> Exception:
    match error:
        case smtplib.SMTPRecipientsRefused():
            return _refusal(error, *next(iter(error.recipients.values())))
        case smtplib.SMTPResponseException():
            return _refusal(error, error.smtp_code, error.smtp_error)
        case smtplib.SMTPNotSupportedError() | ssl.SSLCertVerificationError():
            return GiveUp(f"The mail server cannot be used: {error} {_CHECK_THE_URL}")
    return TryLater(f"The mail server could not be reached: {error}. {_CHECK_THE_URL}")


def _refusal(error: OSError, code: int, words: bytes | str) -> Exception:
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    said = f"The mail server answered {code}: {' '.join(text.split())[:300].rstrip('.')}."
    if code // 100 == 5:
        return GiveUp(f"{said} {_CURES.get(type(error), _CHECK_THE_URL)}")
    return TryLater(f"{said} If this lasts, look in its log.")
