"""The network: tensors to tensors.

Start with `network.py`. Every file here is the plain version, except `fast_paths.py`,
`fast_loss.py` and `bf16_products.py`, which compute the same things faster. The sampled softmax and
bf16 are approximations.

Dimensions, throughout:

    B  sentences in a batch      E  embedding size
    S  source positions          H  decoder state size
    T  target positions          M  encoder state size, both directions together
    R  rows: real target tokens in training, live hypotheses in search
    V  tokens that the model can write

In a mask, True marks padding. Attribute names such as `tables`, `lstms` and `energy` are the keys
of stored weights, so they must not change.
"""
