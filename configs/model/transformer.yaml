# The baseline that papers ask for. Its sizes are fitted to the corpus and the budget.
kind: transformer
heads: 4
