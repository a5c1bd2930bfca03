"""Training a model on prepared pairs. Start with `train.py`, and then read `loop.py`."""
