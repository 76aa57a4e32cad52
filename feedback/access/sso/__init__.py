"""Signing in through an OpenID Connect provider. Only `refusals` is loaded without one."""
