"""A trained model's path from text to text. Start with `translator.py`."""
