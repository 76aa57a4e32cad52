"""Mail to the people who may decide a request."""
