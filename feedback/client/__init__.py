"""What agents import. Nothing here needs Django."""
