"""Why an LLM call stopped, as a library call."""
