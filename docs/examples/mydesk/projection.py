class SlowestReaction:
    """For each producer: how many reactions were timed, and the slowest."""

    name = "slowest_reaction"

    def accepts(self, signal):
        return signal.get("latency_ms") is not None

    def key(self, signal):
        return signal["producer"]

    def fold(self, state, signal):
        state = state or {"count": 0, "ms": 0}
        return {"count": state["count"] + 1, "ms": max(state["ms"], signal["latency_ms"])}
