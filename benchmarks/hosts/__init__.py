"""vLLM and SGLang on a CPU, for the plugins' tests and the serving benchmark."""
