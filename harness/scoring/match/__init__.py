"""Finding an answer's values in the evidence."""
