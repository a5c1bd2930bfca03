"""A trained model's path from text to text. `pipeline.py` shows its stages."""
