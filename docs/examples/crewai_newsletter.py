"""A CrewAI flow whose draft is reviewed in the desk. It needs no model.

python crewai_newsletter.py
python -m feedback.client.runner --flow newsletter=crewai_newsletter.py:Newsletter
"""

from crewai.flow import Flow, human_feedback, listen, start

from feedback.client.crewai import DeskProvider


class Newsletter(Flow):
    @start()
    @human_feedback(
        message="Send this week's newsletter?",
        emit=["approved", "rejected"],
        provider=DeskProvider(name="newsletter", editable=True),
    )
    def write(self):
        return "This week: faster refunds, and a new inbox."

    @listen("approved")
    def send(self, review):
        return f"Sent: {review.output}"

    @listen("rejected")
    def shelve(self, review):
        return f"Shelved: {review.feedback}"


if __name__ == "__main__":
    flow = Newsletter()
    flow.kickoff()
    print(f"Flow {flow.flow_id} is waiting in the inbox.")
