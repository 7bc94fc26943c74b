"""maskwright as a grammar backend of SGLang."""
