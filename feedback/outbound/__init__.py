"""Contacting the mail server or an address that an admin typed, and keeping secrets for that."""
