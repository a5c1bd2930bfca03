# For minutes on a laptop.
embedding_size: 128
hidden_size: 192
encoder_size: 256
encoder_layers: 1
decoder_layers: 1
