"""Signing in through an OpenID Connect provider. `provider` and `tokens` load only on use."""
