import json


class JsonLines:
    """Prints each observation, for a log collector to pick up."""

    def observe(self, observation):
        line = {"event": observation.name, "feedback": str(observation.feedback_id)}
        print(json.dumps(line | dict(observation.attributes)), flush=True)
