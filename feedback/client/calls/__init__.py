"""The managers' methods, by subject. Each is written once, as sync code."""
