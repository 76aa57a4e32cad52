from feedback.log.registry import Erasing
from feedback.log.writing import Log
from reviews.delivery.langgraph_server.models import Listing


def forget_listing(log: Log, erasing: Erasing) -> None:
    if erasing.thread_id is not None:
        Listing.objects.filter(project=log.actor.project_id, thread_id=erasing.thread_id).delete()
