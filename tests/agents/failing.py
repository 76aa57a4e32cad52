"""A program whose one tool fails, on the thread that its first argument names."""

import multiprocessing
import sys

from langchain_core.tools import tool

from feedback.client.langchain import FeedbackCallbackHandler

SECRET = "sk-" + "a1" * 20
handler = FeedbackCallbackHandler()


@tool
def charge() -> None:
    """Charge a card."""
    raise TimeoutError(f"No reply with {SECRET}")


def fail_on(thread_id):
    try:
        charge.invoke({}, {"callbacks": [handler], "metadata": {"thread_id": thread_id}})
    except TimeoutError:
        print("carried on", flush=True)


if __name__ == "__main__":
    fail_on(sys.argv[1])
    child = multiprocessing.get_context("fork").Process(target=fail_on, args=sys.argv[1:])
    child.start()
    child.join()
