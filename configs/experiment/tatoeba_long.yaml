# @package _global_
# Everyday English to French in under twenty minutes on a CPU: deep and narrow.
defaults:
  - override /data: tatoeba

model:
  embedding_size: 128
  hidden_size: 128
  encoder_size: 192
  encoder_layers: 2
  dropout: 0.0

train:
  max_epochs: 5
  batch_tokens: 1600
  lr: 0.004
  weight_decay: 0.2
