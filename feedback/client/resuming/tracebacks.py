"""Logging what a user's graph raised, which may quote a credential."""

import traceback

from feedback.client.documents import to_json
from feedback.client.masks import mask_credentials


def masked_traceback(error: BaseException) -> str:
    return str(mask_credentials(to_json("".join(traceback.format_exception(error)).rstrip())))
