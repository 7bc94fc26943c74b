"""Structural tags: free text with constrained parts, in xgrammar's JSON form."""
