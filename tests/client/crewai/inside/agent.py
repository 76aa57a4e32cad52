"""The process that kicks flows off. Tests share it, because CrewAI takes seconds to import."""

import socketserver
import sys
import time
from contextlib import nullcontext
from unittest import mock
from xmlrpc.server import SimpleXMLRPCServer

import flows
from crewai.flow import HumanFeedbackPending

import feedback.client.crewai
from feedback.client.crewai import loader, provider
from feedback.client.crewai.delivery import persistence_of


def _told(returned):
    return "paused" if isinstance(returned, HumanFeedbackPending) else returned


def kickoff(name, inputs, long_ago=False):
    clock = mock.Mock(time=lambda: time.time() - 3600)
    with mock.patch.object(provider, "time", clock) if long_ago else nullcontext():
        return _told(getattr(flows, name)().kickoff(inputs))


def resume(name, flow_id, feedback):
    """As an application would that answers without the desk."""
    flow_class = getattr(flows, name)
    return _told(flow_class.from_pending(flow_id, persistence_of(flow_class())).resume(feedback))


def is_paused(name, flow_id):
    return persistence_of(getattr(flows, name)()).load_pending_feedback(flow_id) is not None


def load(attribute, name):
    with loader.load(getattr(flows, attribute), name=name) as flow:
        return flow.options.name


def make_provider(options):
    return provider.DeskProvider(**options).name


def imports():
    return {"client": feedback.client.crewai.__file__, "modules": list(sys.modules)}


class Server(socketserver.ThreadingMixIn, SimpleXMLRPCServer):
    daemon_threads = True


with Server(("127.0.0.1", int(sys.argv[1])), logRequests=False, allow_none=True) as server:
    for function in (kickoff, resume, is_paused, load, make_provider, imports):
        server.register_function(function)
    print("The agent is running.", flush=True)
    server.serve_forever()
