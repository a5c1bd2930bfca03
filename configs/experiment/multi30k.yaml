# @package _global_
# The headline benchmark: five minutes, and defaults for all else.
defaults:
  - override /data: multi30k

train:
  max_minutes: 5
