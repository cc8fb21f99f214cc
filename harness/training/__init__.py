"""The training loop, its optimizer and its checkpoints, for every backend."""
