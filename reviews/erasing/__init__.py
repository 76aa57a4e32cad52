"""What an erasure does to requests, deliveries and threads."""

from feedback.log import registry
from reviews.erasing import people, requests


def register() -> None:
    registry.add_hold(requests.held)
    registry.add_eraser(requests.close_and_detach)
    registry.add_person_eraser(people.erase_person)
