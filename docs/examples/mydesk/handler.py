import sqlite3
from contextlib import closing

from feedback.contracts import FeedbackHandlerResult


class OpenTicket:
    """Opens a ticket, for the team after the colon."""

    def __init__(self, database="tickets.sqlite3"):
        self.database = database

    def handle(self, feedback, context):
        team = context.argument or "support"
        with closing(sqlite3.connect(self.database)) as tickets, tickets:
            tickets.execute("CREATE TABLE IF NOT EXISTS ticket (id PRIMARY KEY, team, feedback)")
            # A try can be repeated, always with the same id.
            row = str(context.id), team, str(feedback.feedback_id)
            tickets.execute("INSERT OR IGNORE INTO ticket VALUES (?, ?, ?)", row)
        return FeedbackHandlerResult(handled=True, detail=f"Opened a ticket for {team}.")
