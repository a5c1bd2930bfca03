# @package _global_
# Image descriptions in five minutes, with defaults for all else.
defaults:
  - override /data: multi30k

train:
  max_minutes: 5
