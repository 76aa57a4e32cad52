"""The delivery core, which every framework shares. The desk's worker and runners both run it."""
