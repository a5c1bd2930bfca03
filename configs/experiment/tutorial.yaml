# @package _global_
# The well-known tutorial: whole words, no accents, short sentences, no attention.
defaults:
  - override /data: tatoeba
  - override /tokenizer: word
  - override /normalize: ascii
  - override /model: classic

max_length: 10

train:
  max_minutes: 2
