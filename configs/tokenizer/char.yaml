# One token for each character. Raise max_length to suit.
kind: char
