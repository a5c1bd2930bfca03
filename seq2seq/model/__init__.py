"""The network: from a batch of ids to logits.

Start with `lstm.py`, which has the encoder, the decoder and `Seq2Seq`. `network.py` has what every
architecture shares: the embeddings and the output layer. Training, validation, search and export
all run this code. `fast/` has faster versions of single operations, and no part of the model.

These letters name the dimensions of tensors throughout:

    B  sentences in a batch      E  embedding size
    S  source positions          H  decoder state size
    T  target positions          M  encoder state size, both directions together
    N  sequences being decoded: the B sentences in training, the live hypotheses in search
    R  rows: the real target positions of those sequences, without padding
    V  tokens that the model can write

In a mask, True marks padding. Attribute names such as `embeddings` and `lstms` are the keys of the
stored weights, so renaming one needs an entry in `migrations.py`.
"""
