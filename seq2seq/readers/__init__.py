"""Reading sentence pairs from files, with one module for each format. Nothing imports torch."""
