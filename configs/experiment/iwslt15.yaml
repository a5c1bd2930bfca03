# @package _global_
# IWSLT15 English to Vietnamese as papers score it, in an hour on two cores. Give data.train too.
data:
  source: en
  target: vi

model:
  embedding_size: 192
  hidden_size: 256
  encoder_size: 320
  encoder_layers: 2
  dropout: 0.05

train:
  max_minutes: 60
  batch_tokens: 2400
  lr: 0.002
  weight_decay: 0.2

evaluate:
  tokenize: none
