"""Runs a model: requests, scheduling, the KV cache, sampling and drafts."""
