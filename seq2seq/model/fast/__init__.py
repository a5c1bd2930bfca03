"""Faster versions of single operations. A test compares each with the plain one.

No part of the model is defined here, and the model does not import this folder.
"""
