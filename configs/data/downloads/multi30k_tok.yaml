# Where data=multi30k_tok is published, with the SHA-256 of each file of each split.
url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/tok/
folder: multi30k # in the cache and in a mirror
languages: [en, fr] # in the order of the files or columns
splits:
  train:
    train.lc.norm.tok.en: 08925f8e0572bcd5a006702fc5fe20e2d77c6917d4eebd576fc20de6693c2119
    train.lc.norm.tok.fr: 8fa41bb718412bcb7c5dfa58603842810a01543eae86a51279f9886b901266e1
  dev:
    val.lc.norm.tok.en: 46573ce391ae227f1c72f873392436a20ef18e0a6d518098cfbd70b77c8572ec
    val.lc.norm.tok.fr: b303e301aa21fe7822a846b2b3fb2d5a1121ec807cd5b1d006fb7b2b5507168a
  test:
    test_2016_flickr.lc.norm.tok.en: 5b7f32627cf99eced828311b955dae9800bb52bc8b91cf8b6526829e605b29d2
    test_2016_flickr.lc.norm.tok.fr: 1463bd5960f9bfe098ec3cd752d3df0c49c84dc646fb518964a29232658cd836
