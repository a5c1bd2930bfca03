# One token for each character.
kind: char
