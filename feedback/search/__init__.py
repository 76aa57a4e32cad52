"""The text index. `index` keeps it in step with the record, and `matching` searches it."""
