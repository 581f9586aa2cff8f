"""Training: data, noise layer, objectives and the loop that both architectures share."""
