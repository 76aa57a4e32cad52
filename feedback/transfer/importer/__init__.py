"""From a file's rows to stored events. The steps are survey, identity, preparation and actions."""
