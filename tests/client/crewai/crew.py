"""A desk, with CrewAI's processes beside it."""

import uuid
from pathlib import Path
from xmlrpc.client import ServerProxy

from tests.agents.common import effects_in
from tests.support.processes import free_port

INSIDE = Path(__file__).parent / "inside"
OFFLINE = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "OTEL_SDK_DISABLED": "true",
    "CREWAI_TRACING_ENABLED": "false",
}


class Crew:
    """Its processes start outside the repository, so that they import the client's wheel."""

    def __init__(self, desk, python):
        self.desk, self._python, self._port = desk, python, free_port()
        no_models = {k: v for k, v in desk.env.items() if not k.endswith(("_API_KEY", "MODEL"))}
        home = {"HOME": str(desk.folder), "XDG_DATA_HOME": str(desk.folder)}
        desk.env = no_models | OFFLINE | home | {"FEEDBACK_API_KEY": desk.agent.secret}

    def spawn(self, *arguments, **variables):
        return self.desk.spawn(self._python, *arguments, cwd=self.desk.folder, **variables)

    def start_agent(self):
        return self.spawn(INSIDE / "agent.py", self._port)

    def start_runner(self, flows, **variables):
        flags = [f"--flow={name}={INSIDE}/flows.py:{found}" for name, found in flows.items()]
        return self.spawn("-m", "feedback.client.runner", *flags, **variables)

    @property
    def agent(self):
        return ServerProxy(f"http://127.0.0.1:{self._port}", allow_none=True)

    def flow(self, name):
        return FlowRun(self, name)

    def pause(self, name, **options):
        """A flow that has paused, and its request."""
        flow = self.flow(name)
        assert flow.kickoff(**options) == "paused"
        return flow, flow.question()

    def answer(self, request, decision="approve", **fields):
        """Decide, and wait for the delivery to end."""
        self.desk.reviewer.decide(request, decision, **fields)
        return self.desk.agent.delivery(request)

    def retry(self, request):
        delivery = self.desk.agent.fetch(request)["delivery"]
        self.desk.reviewer.ok("POST", f"/deliveries/{delivery['id']}/retry")
        return self.desk.agent.delivery(request)


class FlowRun:
    def __init__(self, crew, name):
        self._crew, self._name, self.id = crew, name, str(uuid.uuid4())

    def kickoff(self, *, long_ago=False, **inputs):
        return self._crew.agent.kickoff(self._name, {"id": self.id, **inputs}, long_ago)

    def resume_without_the_desk(self, feedback):
        return self._crew.agent.resume(self._name, self.id, feedback)

    def question(self):
        (request,) = self._crew.desk.agent.pending(self.id)
        return request

    def switch(self, name):
        return self._crew.desk.folder / f"{self.id}.{name}"

    @property
    def is_paused(self):
        return self._crew.agent.is_paused(self._name, self.id)

    @property
    def effects(self):
        effects = effects_in(self._crew.desk.folder, flow=self.id)
        return [{k: v for k, v in effect.items() if k != "flow"} for effect in effects]

    @property
    def steps(self):
        return [effect["step"] for effect in self.effects]
