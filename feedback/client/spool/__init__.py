"""What goes to the desk in the background: captured failures, provenance and unreported threads."""
