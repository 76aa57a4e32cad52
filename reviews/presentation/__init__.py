"""How a request reads and how it is answered, in the console, in chat and in mail."""
