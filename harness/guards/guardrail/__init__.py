"""The guardrail against instructions and secrets in the evidence."""
