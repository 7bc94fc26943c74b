"""The page at the server's root, and the two endpoints behind it."""
