"""Members, roles, keys and sign-in."""
