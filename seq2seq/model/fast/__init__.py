"""Speed-ups. Each replaces one small operation, and a test compares the two.

No part of the model is defined here, so a change to the model needs no change in this folder.
"""
