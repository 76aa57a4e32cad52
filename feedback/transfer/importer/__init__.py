"""From a file's rows to stored events: survey, identity, preparing, then storing."""
