"""What training needs from the machine: checkpoints, signals, processes, threads and precision."""
