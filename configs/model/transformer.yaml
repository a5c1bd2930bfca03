# A Transformer, as a baseline for the LSTM. Its sizes are fitted to the corpus and the budget.
kind: transformer
heads: 4
