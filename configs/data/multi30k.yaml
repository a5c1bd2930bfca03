# 29,000 English-French image descriptions, with val and test2016 (Elliott et al., 2016, 2017).
# For non-commercial research and education.
# Its address and checksums are in downloads/multi30k.yaml.
name: multi30k
