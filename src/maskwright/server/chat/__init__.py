"""One turn of a conversation, whichever endpoint asks for it: its prompt, its constraint and its parts."""
