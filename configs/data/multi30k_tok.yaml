# Multi30k lower-cased and tokenised, as papers score it. Use it with evaluate.tokenize=none.
# Its address and checksums are in downloads/multi30k_tok.yaml.
name: multi30k_tok
