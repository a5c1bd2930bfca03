# Every setting, with its default. null means "chosen for you" unless its comment says otherwise.

defaults:
  - _self_
  - data: sample
  - normalize: unicode
  - tokenizer: subword
  - model: auto
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run: null         # the run folder; by default a new one to train, and the newest otherwise
max_length: null  # a training pair stays if each side, in tokens with EOS, fits
device: auto      # auto (CUDA, then MPS, then CPU), cpu, cuda, cuda:N or mps
precision: auto   # of training: auto (mixed where that is faster), fp32, bf16 or fp16; export has int8
threads: null     # CPU threads for each process
seed: 1           # for training and for sampling
input: null       # the file to translate or score; by default standard input
output: null      # the file to write; by default standard output, or one in the run folder
format: text      # text or json; jsonl for translate and score; csv, markdown or latex for compare
glossary: null    # a file of source terms and the target terms that they must become
alignments: false # add word alignments to the output of translate format=jsonl
x_axis: null      # of the curves that report draws: step, epoch, time or pairs

data:
  name: sample    # a named data set; ignored once `train` is set
  train: null     # a file, prefix, folder, zip or [source_file,target_file]
  dev: null       # likewise; by default held out of `train`
  test: null      # likewise; evaluate takes a list of several
  extra: []       # further training corpora
  monolingual: null # text in the target language, to be back-translated and trained on
  dictionary: null # words and phrases with their translations, to be learnt
  weights: null   # how often an epoch sees each pair of `train`, then of each of `extra`
  source: null    # the language code of the first side
  target: null    # and of the second
  reverse: false  # train from target to source
  columns: null   # two column names, or numbers from 1
  encoding: null  # of every file read
  check_languages: true # stop where a file's name or text contradicts the languages
  check_alignment: true # stop where the two sides have slipped out of line
  train_size: null # use only this share (up to 1) or count of the training pairs
  dev_size: null  # pairs to hold out; by default 5%, up to 1,000
  test_size: null # by default 5%, up to 2,000
  augment: true   # add a few pairs that teach placeholders, single words and long sentences

clean:                  # these rules touch only the training pairs
  empty: true           # drop pairs with an empty side
  max_ratio: 4.0        # drop pairs with one side so many times as long; null keeps them
  duplicates: true      # drop exact repeats
  copies: true          # drop pairs whose sides are the same
  overlap: true         # drop pairs with a sentence of a given dev or test set
  skip_malformed: false # count and drop rows of the wrong shape, where it would stop

normalize:
  form: unicode # unicode or ascii

tokenizer:
  kind: subword    # subword, word, space or char
  model: null      # a run, model folder or SentencePiece file whose vocabulary is to be used
  vocab_size: null # the most tokens, for both languages; by default pieces, and whole words
  min_count: null  # rarer words or characters become UNK; by default 2 for word, else 1

model:
  kind: lstm           # lstm or transformer; model/network.py says how to add one
  embedding_size: null
  hidden_size: null    # of the decoder
  encoder_size: null   # of both directions together
  encoder_layers: null
  decoder_layers: null
  cell: lstm           # lstm or gru; or one that you add to model/cells.py
  attention: dot       # dot, additive or none; or a subclass of seq2seq.Attention
  heads: 1             # of attention
  input_feeding: false # feed each output into the next step; much slower
  tie: all             # embeddings to share: all, output (target and output layer) or none
  lexicon: null        # translations of each token that the model is shown; 0 for none
  coverage: null       # keep a record of what has been translated; for an LSTM with attention
  dropout: null

train:
  max_minutes: null        # the budget, validation and saving included;
  max_epochs: null         # the first limit to be reached ends the run
  max_steps: null
  init_from: null          # a run or model to fine-tune
  replay: null             # in fine-tuning, tokens of the first run's data for each new token
  both_directions: null    # share of the budget in which the reverse direction is learnt too
  synthetic_ratio: null    # with data.monolingual, back-translated tokens for each real token
  metric: auto             # picks the best model: auto, bleu, chrf, chrf++, ter, wer, exact, loss
  tune_search: null        # choose search.length_penalty, prune, mbr and unsure on dev, unless given
  batch_tokens: null       # target tokens in a batch, over all processes
  batch_sentences: null    # pairs in a batch, in place of batch_tokens
  accumulate: 1            # batches in each update
  bucket: true             # batch pairs of similar length
  fast_paths: true         # false uses only torch's own operations, and an exact softmax
  cuda_graphs: true        # on one GPU, replay padded batches; false packs them into cuDNN
  optimizer: adamw         # adamw, adam or sgd
  sparse_embeddings: null  # update only the rows that a batch touches; by default with adamw
  freeze: []               # weights to leave alone: embeddings, encoder, decoder or a layer's name
  schedule: linear         # after the warm-up: linear, inverse_sqrt, cosine or plateau
  lr: null                 # the peak rate
  warmup_steps: null
  hold: null               # linear and cosine: share of the budget before the rate falls
  weight_decay: null
  embedding_decay: null    # the weight decay of sparse embeddings
  affix_lr_scale: 0.7      # how fast sparse embeddings learn from tokens spelt alike; 0 for never
  label_smoothing: 0.1
  teacher_forcing: 1.0     # share of steps fed the true token, and not the model's guess
  clip: 1.0                # the largest norm of the gradient
  sampled_softmax: null    # share of the other tokens that a batch's loss sees; 1 is exact
  validate_every: null     # steps; by default as often as costs about 3% of the run
  patience: 10             # validations without gain before stopping; null never stops early
  log_every: 50            # steps
  checkpoint_seconds: null # by default 30, or more if saving is slow
  keep_checkpoints: 2
  processes: 1             # on this machine, one for each GPU
  tensorboard: false       # needs the tensorboard extra

search:               # a model keeps those it was trained with as its defaults
  beam_size: 5        # 1 is greedy
  n_best: 1
  length_penalty: 1.0 # hypotheses rank by log-probability / length ** this
  prune: 2.0          # drop those this far in log-probability behind the best; null is exact
  shortlist: true     # try only common tokens and the source's translations; false tries all
  mbr: null           # take the most agreed of this many samples, in place of beam search
  max_repeats: 3      # of a phrase in a row, unless the source repeats; null allows loops
  protect: true       # carry over numbers, codes, links, markup and unfamiliar names
  patterns: []        # regular expressions for further spans to carry over
  verbatim: false     # give the model each line as it stands: no splitting, recasing or repair
  unsure: -0.4        # a sentence is in doubt below this log-probability for each token
  sample: false       # draw at random, as shaped by the next three
  temperature: 1.0
  top_k: null         # null keeps all tokens
  top_p: 1.0

evaluate:
  hypotheses: null # a file of translations to score, with no model
  references: []   # files of references, besides any in the test set
  tokenize: null   # sacreBLEU's tokeniser; by default that of the target language
  lowercase: false
  metrics: []      # to compute besides the default ones, of chrf++, ter, wer and exact
  robustness: false # also score the test set in capitals, as chat, with typos and so on

serve:
  host: 127.0.0.1
  port: 8000            # 0 takes any free one
  key: null             # if set, a request must give it as api_key
  max_texts: 64         # in a request
  max_characters: 10000 # in all `texts` of a request, or in each text of LibreTranslate's `q`
  max_queue: 64         # requests waiting, of each size: short, medium and large

hydra:
  output_subdir: null
  run:
    dir: ""       # if given, the same as `run`
  sweep:
    dir: ""       # likewise, in a sweep
    subdir: ${hydra.job.num}
