# 167,130 English-French pairs by the contributors of tatoeba.org, selected by
# manythings.org/anki. CC BY 2.0. Its address and checksum are in downloads/tatoeba.yaml.
name: tatoeba
