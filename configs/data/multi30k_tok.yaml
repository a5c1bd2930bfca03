# Multi30k lower-cased and tokenised, as papers score it. Use it with evaluate.tokenize=none.
name: multi30k_tok
