"""A trained model's way from text to text."""
