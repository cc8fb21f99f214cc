"""Training data that the tool makes itself."""
