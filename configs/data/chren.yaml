# 11,639 Cherokee-English pairs, with in-domain dev and test sets (Zhang, Frey and Bansal, 2020).
# For research. Its address and checksums are in downloads/chren.yaml.
name: chren
