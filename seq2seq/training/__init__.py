"""From settings to a trained run folder. `train.py` has the whole, and `loop.py` the steps."""
