"""The PyTorch back end. It is the only part of `translation` that imports torch."""
