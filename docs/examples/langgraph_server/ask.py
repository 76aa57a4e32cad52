"""`python ask.py URL`: starts a refund on the server, and waits until a reviewer has decided."""

import sys
import time

from langgraph_sdk import get_sync_client

server = get_sync_client(url=sys.argv[1], api_key=None)
thread_id = server.threads.create()["thread_id"]
server.runs.wait(thread_id, "refunds", input={"amount": 80})
print(f"Thread {thread_id} is waiting in the inbox.", flush=True)

while "outcome" not in (order := server.threads.get(thread_id)["values"]):
    time.sleep(0.5)
print(order["outcome"])
