# Splits at spaces and changes nothing: for phonemes, and for text that is already tokenised.
kind: space
