"""The embedded broker overrides private names of Kombu, which an upgrade could change."""

import subprocess
import sys

# In a process of its own, since the broker serves one consumer and keeps its state in globals.
SEND_AND_RECEIVE = """
import threading, time
from kombu import Connection
from feedback.site.process.memory_broker import Transport

with Connection(transport=Transport) as reader, Connection(transport=Transport) as writer:
    incoming, outgoing = reader.SimpleQueue("trial"), writer.SimpleQueue("trial")
    threading.Timer(0.2, outgoing.put, ["hello"]).start()
    started = time.monotonic()
    print(incoming.get(timeout=30).payload, time.monotonic() - started < 20)
"""


def test_a_message_wakes_a_consumer_that_is_waiting():
    command = [sys.executable, "-c", SEND_AND_RECEIVE]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "hello True\n", result.stderr
