# SentencePiece BPE, learnt from the training set. It can spell any text.
kind: subword
