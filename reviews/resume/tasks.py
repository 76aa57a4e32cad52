from celery import shared_task

from reviews.resume.wakeups import RESUME_TASK
from reviews.resume.worker import resume_on


@shared_task(name=RESUME_TASK)  # type: ignore[untyped-decorator]
def resume(channel: str) -> None:
    resume_on(channel)
