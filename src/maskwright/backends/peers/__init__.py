"""xgrammar, llguidance and outlines-core behind the backend protocol. Each is imported only when chosen."""
