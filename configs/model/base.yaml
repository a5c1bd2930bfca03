# For hours on a laptop, or minutes on a GPU.
embedding_size: 256
hidden_size: 512
encoder_size: 512
encoder_layers: 2
decoder_layers: 1
