# Words, with punctuation as separate tokens. Rare words become UNK.
kind: word
