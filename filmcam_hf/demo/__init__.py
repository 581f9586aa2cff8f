"""The Gradio demo: a workbench for a key's owner, or a public verifier for an operator's key."""

from .interface import build_demo
from .server import launch, main, serve

__all__ = ["build_demo", "launch", "main", "serve"]
