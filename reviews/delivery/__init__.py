"""The desk's side of taking an answer back to its paused graph.

A wake-up calls `worker.take_one`. Its resumer takes a claim (`claims`), runs the graph with the
client's code, and finishes the claim (`deliveries`), which records how it ended (`outcomes`). A
runner makes the same calls over HTTP.
"""
