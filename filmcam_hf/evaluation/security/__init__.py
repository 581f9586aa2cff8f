"""``filmcam evaluate --security``: attacks on this watermark's own marks, and its false alarms."""
