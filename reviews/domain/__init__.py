"""Pure rules for reviews: no Django and no I/O."""
