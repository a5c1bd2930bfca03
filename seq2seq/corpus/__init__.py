"""Files to clean, split, encoded pairs. Nothing here imports torch."""
