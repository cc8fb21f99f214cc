"""Tests of the scorer on a user's own data: planted faults, harmless rewrites and people's labels."""
