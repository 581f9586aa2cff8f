"""Folders that are ready for the Hugging Face Hub: a model repository and a Space."""
