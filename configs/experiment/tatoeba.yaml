# @package _global_
# Everyday English to French in five minutes, with defaults for all else.
defaults:
  - override /data: tatoeba

train:
  max_minutes: 5
