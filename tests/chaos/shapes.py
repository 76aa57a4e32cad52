"""The kinds of thread, and the steps at which each asks."""

#: The two questions of `twins` have the same text, so only the desk's care keeps them apart.
STEPS = {
    "single": ["refund"],
    "in_turn": ["credit", "email"],
    "side_by_side": ["left", "right"],
    "twins": ["twins", "twins"],
}
SHARES = {"single": 4, "in_turn": 2, "side_by_side": 2, "twins": 2}
