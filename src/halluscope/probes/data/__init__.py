"""What a probe trains on: rows, their labels and splits, and their features in batches."""
