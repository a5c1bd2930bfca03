"""From settings to a trained run folder. `loop.py` has the training step, `train.py` the whole."""
