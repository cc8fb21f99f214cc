"""The checks. Each decides on one sort of statement, and yields findings."""
