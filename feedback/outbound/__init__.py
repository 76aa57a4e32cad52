"""Contacting an address that an admin typed, and keeping the secret that goes with it."""
