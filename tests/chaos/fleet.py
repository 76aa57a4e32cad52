"""The processes and servers of one run, all its own and all on loopback."""

import signal
from contextlib import ExitStack
from dataclasses import dataclass

from tests.chaos.graph import NAME
from tests.support.cluster import Cluster
from tests.support.desk import Desk, Template, seed
from tests.support.processes import PYTHON, ROOT, Process, free_port, redis_server
from tests.support.receivers import Receiver

LEASE_SECONDS = 3


@dataclass(eq=False)
class Member:
    """A process that is started again after each kill, as a supervisor would."""

    desk: Desk
    arguments: list
    process: Process | None = None

    def start(self):
        self.process = self.desk.spawn(PYTHON, ROOT / "manage.py", *self.arguments)

    def wait_until_up(self):
        self.process.wait_for_output("is running", timeout=180)

    def kill_and_start(self):
        """Whether it was the kill that ended it."""
        self.process.kill()
        was_killed = self.process.wait() == -signal.SIGKILL
        self.start()
        self.wait_until_up()
        return was_killed


class Fleet(ExitStack):
    def start(self, folder, *, scaled, postgres_settings=()):
        self.receiver = Receiver().start()
        self.callback(self.receiver.stop)
        variables = self._start_servers(postgres_settings) if scaled else {}
        secrets = seed(folder / "seed", variables.get("FEEDBACK_DATABASE_URL", ""))
        self.desk = self.enter_context(
            Desk(
                Template(folder / "seed", "", secrets),
                folder,
                FEEDBACK_LEASE_SECONDS=LEASE_SECONDS,
                FEEDBACK_PRIVATE_HOSTS=f"127.0.0.1:{self.receiver.port}",
                **variables,
            )
        )
        self.desk.prints_output = False
        ports = [self.desk.port, free_port()] if scaled else [self.desk.port]
        self.urls = [f"http://127.0.0.1:{port}" for port in ports]
        self.webs = [Member(self.desk, ["serve", "--port", port]) for port in ports]
        graphs = [f"--graph={NAME}=tests.chaos.graph:{mode}_graph" for mode in ("sync", "async")]
        if scaled:
            self.workers = [Member(self.desk, ["worker", graph]) for graph in graphs]
            self.scheduler = Member(self.desk, ["scheduler"])
            self.members = [*self.webs, *self.workers, self.scheduler]
        else:
            self.webs[0].arguments.append(graphs[0])
            self.members = self.workers = self.webs
        return self

    def start_members(self):
        for member in self.members:
            member.start()
        for member in self.members:
            member.wait_until_up()

    def _start_servers(self, postgres_settings):
        self.postgres = self.enter_context(Cluster(postgres_settings))
        self.redis_port = free_port()
        self.start_redis()
        return {
            "FEEDBACK_DATABASE_URL": self.postgres.create("desk"),
            "AGENT_DATABASE_URL": self.postgres.create("agent"),
            "FEEDBACK_BROKER_URL": f"redis://127.0.0.1:{self.redis_port}/0",
        }

    def start_redis(self):
        self.redis = self.enter_context(redis_server(self.redis_port))

    def check_that_none_died(self):
        for member in self.members:
            assert member.process.running, f"{member.arguments} died by itself"
