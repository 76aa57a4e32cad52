import re

from feedback.client.masks import mask_credentials

CARD = re.compile(r"\b\d{4}(?:[ -]\d{4}){3}\b")


def only_people_reject_corrections(feedback, status, actor):
    if feedback.category == "correction" and status == "rejected" and not actor.is_person:
        return "only a person may reject a correction"
    return None


def mask_cards_too(document):
    return without_cards(mask_credentials(document))


def without_cards(value):
    if isinstance(value, dict):
        return {name: without_cards(item) for name, item in value.items()}
    if isinstance(value, list):
        return [without_cards(item) for item in value]
    return CARD.sub("[card]", value) if isinstance(value, str) else value
