# For millions of pairs on a GPU.
embedding_size: 512
hidden_size: 1024
encoder_size: 1024
encoder_layers: 2
decoder_layers: 2
