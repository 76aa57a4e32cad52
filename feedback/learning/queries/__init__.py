"""Reading signals, and what is derived from them."""
