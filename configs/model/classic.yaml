# The plain encoder-decoder: the decoder sees only the encoder's last states.
embedding_size: 128
hidden_size: 256
encoder_size: 256
encoder_layers: 1
decoder_layers: 1
attention: none
lexicon: 0
