# Words between spaces, with punctuation peeled off. Rare words become UNK.
kind: word
