"""BLEU, chrF and the other metrics, with confidence intervals and significance tests."""
