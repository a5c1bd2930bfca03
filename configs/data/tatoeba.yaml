# 167,130 English-French pairs by the contributors of tatoeba.org, selected by
# manythings.org/anki. CC BY 2.0.
name: tatoeba
