"""Writing a mark with the default architecture, and taking it out again."""
