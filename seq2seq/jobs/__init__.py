"""Whole jobs, which join the readers, the core and the extras. Start with `train.py`."""
