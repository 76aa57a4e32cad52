from pathlib import Path

from notifications.buses.local import LocalBus


class Archive:
    """A file for each project. A bus for Kafka or NATS has the same one method."""

    def __init__(self, folder="."):
        self.folder = Path(folder)

    def publish(self, project, entry):
        with (self.folder / f"{project}.jsonl").open("a", encoding="utf-8") as file:
            file.write(entry.model_dump_json() + "\n")


local = LocalBus()


@local.on("feedback.handled", "request.*")
async def announce(project, entry):
    print(f"{project} heard {entry.type}", flush=True)
