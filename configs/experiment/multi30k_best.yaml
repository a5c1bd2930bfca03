# @package _global_
# Multi30k as papers score it, in well under an hour on two cores.
defaults:
  - override /data: multi30k_tok

max_length: 70

model:
  embedding_size: 192
  hidden_size: 256
  encoder_size: 320
  encoder_layers: 2
  dropout: 0.14

train:
  max_epochs: 16
  batch_tokens: 1700
  lr: 0.0038
  weight_decay: 0.2

evaluate:
  tokenize: none
