"""How a corpus is written: its words, case, marks and what its translations copy."""
