"""What crosses the wire, defined once for the desk and for its clients."""
