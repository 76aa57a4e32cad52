"""Projections, as an operator might write them."""


class Reasons:
    name = "reasons"

    def accepts(self, signal):
        return signal["action"] == "reject"

    def key(self, signal):
        return signal["producer"]

    def fold(self, state, signal):
        return [*(state or []), signal["payload"]["reason"]]
