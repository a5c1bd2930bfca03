max_length: 50
device: cpu
precision: fp32
threads: 1
seed: 1
input: null
output: null
format: text
glossary: null
alignments: false
data:
  name: sample
  train: /home/ana/corpus/pairs.xlsx
  dev: null
  test: null
  extra: []
  weights: null
  source: null
  target: null
  reverse: false
  columns: null
  encoding: null
  dev_size: 10
  test_size: 10
clean:
  empty: true
  max_ratio: null
  duplicates: true
  copies: true
  overlap: true
  skip_malformed: false
normalize:
  form: unicode
tokenizer:
  kind: word
  vocab_size: null
  min_count: null
model:
  embedding_size: 8
  hidden_size: 8
  encoder_size: 8
  encoder_layers: 1
  decoder_layers: 1
  attention: dot
  heads: 1
  input_feeding: false
  tie: all
  dropout: 0.1
train:
  max_minutes: null
  max_epochs: null
  max_steps: 60
  init_from: null
  batch_tokens: 400
  accumulate: 1
  bucket: true
  cuda_graphs: true
  lr: 0.012
  warmup_steps: 6
  hold: 0.4
  weight_decay: 0.35
  label_smoothing: 0.1
  clip: 1.0
  sampled_softmax: 1.0
  validate_every: 20
  patience: 10
  log_every: 10
  checkpoint_seconds: 3600
  keep_checkpoints: 2
  processes: 1
  tensorboard: false
search:
  beam_size: 5
  n_best: 1
  length_penalty: 1.0
  prune: 2.0
  max_repeats: 3
  protect: true
  sample: false
  temperature: 1.0
  top_k: null
  top_p: 1.0
evaluate:
  hypotheses: null
  references: []
  tokenize: null
  lowercase: false
  ter: false
serve:
  host: 127.0.0.1
  port: 8000
  max_texts: 64
  max_characters: 10000
  max_queue: 64
