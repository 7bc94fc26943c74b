"""Forward passes over packed, ragged batches."""
