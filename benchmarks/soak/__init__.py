"""Many clients, some of them hostile, against one server."""
