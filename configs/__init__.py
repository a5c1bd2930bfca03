"""The Hydra configs, installed as `seq2seq.configs`."""
