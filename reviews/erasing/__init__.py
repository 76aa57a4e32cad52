"""What an erasure does to requests, deliveries and threads."""
