"""HTML reports, comparisons of runs, figures, and the tables of `seq2seq evaluate`."""
