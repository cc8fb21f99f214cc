"""Files of rows: their formats, their shapes, and where a prompt's evidence stands."""
