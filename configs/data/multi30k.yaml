# 29,000 English-French image descriptions, with val and test2016 (Elliott et al., 2016, 2017).
# For non-commercial research and education.
name: multi30k
