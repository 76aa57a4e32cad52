import os

from feedback.contracts import FeedbackHandlerResult, Refusal


class Region:
    """Notes where each event came in, and keeps rehearsals away from handlers."""

    def capture(self, submission, actor, proceed):
        if submission.source == "load_test":
            raise Refusal("load tests belong on the staging desk")
        submission.metadata["region"] = os.environ.get("REGION", "eu")
        proceed(submission)

    def dispatch(self, feedback, context, proceed):
        if feedback.metadata.get("rehearsal"):
            return FeedbackHandlerResult(handled=False, detail="Only a rehearsal.")
        return proceed(feedback)
