"""A person's account: passwords, one-time links, their mail, and limits on guessing."""
