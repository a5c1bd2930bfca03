"""The sample corpus, installed as `seq2seq.data`."""
