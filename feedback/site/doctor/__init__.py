"""`doctor`. It starts before Django does, since it must work where nothing else starts."""
