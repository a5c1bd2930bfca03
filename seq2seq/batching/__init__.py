"""Encoded pairs to batches of tensors."""
