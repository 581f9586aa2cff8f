"""Images in and out: arrays, tensors, PIL images and files."""
