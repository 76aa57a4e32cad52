"""The HTTP routes for requests, policy and deliveries."""
