"""Pure rules: no Django and no I/O."""
