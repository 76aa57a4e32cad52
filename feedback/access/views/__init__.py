"""Pages for getting in, and for managing who and what may."""
