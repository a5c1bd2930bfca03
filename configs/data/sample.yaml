# 4,000 synthetic English-French pairs that ship with the package: a smoke check.
name: sample
