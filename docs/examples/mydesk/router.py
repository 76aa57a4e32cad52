class LowScores:
    """Routes cannot look into a payload. This adds to what they chose."""

    def route(self, feedback, context):
        score = feedback.payload.get("score")
        if isinstance(score, int | float) and score < 0.3:
            return [*context.suggested, "ticket:quality"]
        return context.suggested
