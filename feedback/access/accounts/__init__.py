"""A person's account: its credentials, one-time links, mail, and limits on guessing."""
