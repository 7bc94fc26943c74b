"""Keys and items that may not come twice: what has been used, and what is left."""
