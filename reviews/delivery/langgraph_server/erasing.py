from feedback.log.writing import Log
from feedback.records.erasure.hooks import ErasureStep
from reviews.delivery.langgraph_server.models import Listing


def forget_listing(log: Log, erasing: ErasureStep) -> None:
    if erasing.thread_id is not None:
        Listing.objects.filter(project=log.actor.project_id, thread_id=erasing.thread_id).delete()
