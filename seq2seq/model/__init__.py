"""The network: tensors to tensors.

Dimensions, throughout:

    B  sentences in a batch      E  embedding size
    S  source positions          H  decoder state size
    T  target positions          M  encoder state size, both directions together
    R  rows: real target tokens in training, live hypotheses in search
    V  tokens that the model can write

In a mask, True marks padding.
"""
