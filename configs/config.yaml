# Every setting, with its default. The commands and the Python library both read their defaults
# from this file. null means "chosen for you" unless the setting's comment says otherwise.

defaults:
  - _self_
  - data: sample
  - normalize: unicode
  - tokenizer: subword
  - model: auto
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run: null         # the run folder; by default `train` makes a new one, and other commands use the newest
max_length: null  # drop training pairs with a side longer than this, in tokens including EOS
device: auto      # auto (CUDA, then MPS, then CPU), cpu, cuda, cuda:N or mps
precision: auto   # for training: auto (mixed where it is faster), fp32, bf16 or fp16; for export: int8
threads: null     # CPU threads for each process
seed: 1           # the random seed for training and for sampling
input: null       # the file to translate or score; by default standard input
output: null      # the file to write; by default standard output, or one in the run folder
format: text      # text or json; jsonl for translate and score; csv, markdown or latex for compare
glossary: null    # a file of source terms and the target terms that they must become
alignments: false # add word alignments to the output of translate format=jsonl
x_axis: null      # the x axis of the curves that `report` draws: step, epoch, time or pairs

data:
  name: sample    # a named data set; ignored once `train` is set
  # Start and end marks round every line, such as <s> and </s>, are removed from training, dev,
  # test and monolingual text.
  train: null     # a file, prefix, folder, zip or [source_file,target_file]
  dev: null       # the dev set, in the same forms; by default it is held out of `train`
  test: null      # the test set, in the same forms; `evaluate` also takes a list of several
  extra: []       # further training corpora
  monolingual: null # text in the target language, to be back-translated and trained on
  dictionary: null # words and phrases with their translations, to be learnt
  weights: null   # how often an epoch sees each pair: one number for `train`, then one for each of `extra`
  # In training, a list of languages, such as [fr,de], gives one model of several directions. With
  # such a model, a single code chooses among them.
  source: null    # the language code of the source side
  target: null    # the language code of the target side, with its script if the text has two: sr-Latn
  two_way: false  # also train, and keep, the reverse of each direction
  reverse: false  # train from target to source
  columns: null   # the source and target columns: two names, or two numbers counted from 1
  encoding: null  # the encoding of every file that is read; by default it is detected
  check_languages: true # stop if a name or text contradicts the languages, or targets mix scripts
  check_alignment: true # drop misaligned stretches; stop if one never ends, or is in dev or test
  train_size: null # use only this fraction (up to 1) or number of the training pairs
  dev_size: null  # pairs to hold out as the dev set; by default 5%, up to 1,000
  test_size: null # pairs to hold out as the test set; by default 5%, up to 2,000
  augment: true   # add a few pairs that teach placeholders, single words and long sentences

clean:                  # these rules apply only to the training pairs
  empty: true           # drop pairs with an empty side
  max_ratio: 4.0        # drop pairs with one side over this many times as long; null keeps them
  duplicates: true      # drop exact repeats, except enough to keep the usual translation the commonest
  copies: true          # drop pairs whose sides are identical, unless both sides are in one language
  overlap: true         # drop pairs that share a sentence with a given dev or test set
  skip_malformed: false # count and drop malformed rows, instead of stopping

normalize:
  form: unicode # unicode or ascii

tokenizer:
  kind: subword    # subword, word, space or char
  model: null      # a run, model folder or SentencePiece file whose vocabulary is to be used
  vocab_size: null # the maximum vocabulary size, for both languages; by default subwords plus whole words
  min_count: null  # rarer words or characters become UNK; by default 2 for word, else 1

model:
  kind: lstm           # lstm or transformer; model/network.py says how to add one
  embedding_size: null
  hidden_size: null    # the size of the decoder's state
  encoder_size: null   # the size of the encoder's state, for both directions together
  encoder_layers: null
  decoder_layers: null
  cell: lstm           # lstm, gru, or a cell that you add to CELLS in model/lstm.py
  attention: dot       # dot, additive or none; or a subclass of seq2seq.Attention
  heads: 1             # attention heads
  input_feeding: false # feed each output into the next step; much slower
  tie: all             # embeddings to share: all, output (target and output layer) or none
  lexicon: null        # lexicon entries for each source token, which bias the output; 0 for none
  coverage: null       # track which source tokens have been translated; for an LSTM with attention
  dropout: null

train:
  max_minutes: null        # the time budget, including validation and saving
  max_epochs: null         # the run ends when the first of these three limits is reached
  max_steps: null
  init_from: null          # a run or model to fine-tune
  replay: null             # in fine-tuning, tokens of the first run's data to replay for each new token
  both_directions: null    # the fraction of the budget in which the reverse direction is trained too
  sampling_temperature: null # 1 samples directions in proportion to their size; higher is more even
  synthetic_ratio: null    # with data.monolingual, back-translated tokens for each real token
  metric: auto             # picks the best model: auto, bleu, chrf, chrf++, ter, wer, exact, loss
  tune_search: null        # tune search on dev; turn off shortlist, rewriting or protection if harmful
  batch_tokens: null       # target tokens in a batch, over all processes
  batch_sentences: null    # pairs in a batch, instead of batch_tokens
  accumulate: 1            # batches of gradient accumulation in each update
  bucket: true             # batch pairs of similar length
  fast_paths: true         # false uses only torch's own operations, and an exact softmax
  cuda_graphs: true        # on one GPU, replay padded batches as CUDA graphs; false packs them for cuDNN
  optimizer: adamw         # adamw, adam or sgd
  sparse_embeddings: null  # update only the embedding rows that a batch uses; on by default with adamw
  freeze: []               # weights that are not trained: embeddings, encoder, decoder or a layer's name
  schedule: linear         # after the warm-up: linear, inverse_sqrt, cosine or plateau
  lr: null                 # the peak learning rate
  warmup_steps: null
  hold: null               # for linear and cosine, the fraction of the budget before the rate decays
  weight_decay: null
  embedding_decay: null    # the weight decay of sparse embeddings
  affix_lr_scale: 0.7      # how fast sparse embeddings learn from similarly spelt tokens; 0 is off
  label_smoothing: 0.1
  teacher_forcing: 1.0     # the fraction of steps that are fed the true token, not the model's prediction
  clip: 1.0                # the maximum gradient norm
  sampled_softmax: null    # the fraction of other tokens that a batch's softmax samples; 1 is exact
  sample_source: true      # a sampled softmax always has the source's tokens, to unlearn wrong copies
  validate_every: null     # steps between validations; by default they take about 3% of the run
  patience: 10             # validations without improvement before stopping; null never stops early
  log_every: 50            # steps between log lines
  checkpoint_seconds: null # seconds between checkpoints; by default 30, or more if saving is slow
  keep_checkpoints: 2
  processes: 1             # training processes on this machine, one for each GPU
  tensorboard: false       # needs the tensorboard extra

search:               # a model keeps the values that it was trained with as its defaults
  beam_size: 5        # 1 is greedy
  n_best: 1
  length_penalty: 1.0 # hypotheses are ranked by log-probability / length ** length_penalty
  prune: 2.0          # drop hypotheses this far behind the best in log-probability; null keeps them
  shortlist: true     # on a CPU only, consider just common tokens and the source's translations
  mbr: null           # instead of beam search, use minimum Bayes risk decoding with this many samples
  max_repeats: 3      # consecutive repeats of a phrase, unless the source repeats; null allows loops
  protect: true       # copy numbers, codes, links, markup and unfamiliar names to the output
  patterns: []        # regular expressions for further spans to copy
  verbatim: false     # give the model each line unchanged: no splitting, recasing or spelling repair
  unsure: -0.4        # flag a sentence whose mean log-probability per token is below this
  sample: false       # sample instead of searching, with temperature, top_k and top_p
  temperature: 1.0
  top_k: null         # null keeps all tokens
  top_p: 1.0

evaluate:
  hypotheses: null # a file of translations to score, with no model
  references: []   # files of references, besides any in the test set
  tokenize: null   # sacreBLEU's tokeniser; by default that of the target language
  lowercase: false
  metrics: []      # metrics to compute besides the default ones: chrf++, ter, wer or exact
  robustness: false # also score the test set in capitals, as chat, with typos and so on

serve:
  host: 127.0.0.1
  port: 8000            # 0 takes any free port
  key: null             # if set, a request must give it as api_key
  max_texts: 64         # the maximum number of texts in a request
  max_characters: 10000 # the maximum in a request's `texts`, or in each text of LibreTranslate's `q`
  max_queue: 64         # the maximum number of waiting requests of each size: short, medium and large

hydra:
  output_subdir: null
  run:
    dir: ""       # if given, the same as `run`
  sweep:
    dir: ""       # if given, the folder for the runs of a sweep
    subdir: ${hydra.job.num}
