"""Ways to train that need more than one corpus of pairs. Each gives a plan."""
