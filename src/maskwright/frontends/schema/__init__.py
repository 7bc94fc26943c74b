"""JSON Schema: read, combine, and lower to a grammar."""
