"""The text index. `index` keeps it in step with the record, and `queries` searches it."""
