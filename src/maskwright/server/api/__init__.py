"""The three OpenAI endpoints: the fields of their requests, and the shapes of their replies."""
