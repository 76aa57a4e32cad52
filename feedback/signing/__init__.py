"""The keys with which the desk signs what others check. They serve every project."""
