"""Named data sets, cleaning, splitting and token ids on disk. Nothing here imports torch."""
