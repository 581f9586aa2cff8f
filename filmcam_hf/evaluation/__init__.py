"""Measuring a checkpoint: quality, survival of edits, cost of attacks, and speed."""
