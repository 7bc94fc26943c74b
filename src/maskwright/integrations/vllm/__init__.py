"""maskwright as a structured-output backend of vLLM."""
