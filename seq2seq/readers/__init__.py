"""Files to sentence pairs, with one module for each format. Nothing here imports torch."""
