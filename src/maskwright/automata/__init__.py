"""Regular languages over characters, and their lazy automata over bytes."""
