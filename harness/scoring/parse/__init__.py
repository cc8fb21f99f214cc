"""Reading text, the same for an answer and for its evidence."""
