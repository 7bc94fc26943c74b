"""Exact, fast guided decoding for LLM serving."""
