"""Ways to train that use more than the run's parallel corpus: back-translation and fine-tuning."""
