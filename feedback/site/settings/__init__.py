"""Django's settings, made from the `FEEDBACK_` variables."""

from feedback.site.settings.console import *  # noqa: F403
from feedback.site.settings.core import *  # noqa: F403
from feedback.site.settings.logs import *  # noqa: F403
from feedback.site.settings.mail import *  # noqa: F403
from feedback.site.settings.sign_in import *  # noqa: F403
from feedback.site.settings.subscribers import *  # noqa: F403
