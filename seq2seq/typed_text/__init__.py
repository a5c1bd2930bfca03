"""Text as people write it: taking it apart for the model, and putting its translation together."""
