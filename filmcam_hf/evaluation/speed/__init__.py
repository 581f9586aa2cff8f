"""``filmcam benchmark``: this watermark's speed beside its peers, and through each interface."""
