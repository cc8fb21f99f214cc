"""The commands. Each module parses, calls and prints, and imports what it needs lazily."""
