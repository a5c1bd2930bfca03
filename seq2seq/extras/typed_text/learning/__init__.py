"""What typed text adds to preparing a corpus: its conventions, and some further pairs."""
