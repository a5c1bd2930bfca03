# Where data=tatoeba is published, with the SHA-256 of each file of each split.
url: https://storage.googleapis.com/download.tensorflow.org/data/
folder: tatoeba # in the cache and in a mirror
languages: [en, fr] # in the order of the files or columns
splits:
  train:
    fra-eng.zip: 036e7dc4e83d393db24720ca0c7b7ddcb4b6b6053960438a5c0e1d6d8f2528f5
