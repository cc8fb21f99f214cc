"""A folder of notes, and the tasks that turn it into cases."""
