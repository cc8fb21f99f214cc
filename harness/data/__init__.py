"""Cases and where they come from: files, the vault, splits and lint."""
