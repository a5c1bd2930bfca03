"""From pairs of text to batches: cleaning, splitting, encoding, storing and `collate_fn`.

Start with `preparation.py`, which runs the steps in order. Only `collate.py` imports torch.
"""
