"""What the desk needs of SQLite and PostgreSQL alike: transactions, statements and fields."""
