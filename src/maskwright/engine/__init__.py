"""The one grammar form, its parser, and the masks of its states."""
