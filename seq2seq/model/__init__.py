"""The network: tensors to tensors.

Start with `network.py`, then `lstm.py`. Training, validation, search and export all run the code in
these files. `fast/` holds only replacements for single operations of torch's, called kernels.

Dimensions, throughout:

    B  sentences in a batch      E  embedding size
    S  source positions          H  decoder state size
    T  target positions          M  encoder state size, both directions together
    N  sequences being decoded: the B sentences in training, the live hypotheses in search
    R  rows: their real target positions, without padding
    V  tokens that the model can write

In a mask, True marks padding. Attribute names such as `tables`, `lstms` and `energy` are the keys
of stored weights, so they must not change.
"""
