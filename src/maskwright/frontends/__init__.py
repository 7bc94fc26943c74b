"""Each kind of constraint, lowered to the grammar form of the engine."""
