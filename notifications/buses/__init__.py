"""Publishing the log to programs: in this process, on Redis, or on a bus of the operator's."""
