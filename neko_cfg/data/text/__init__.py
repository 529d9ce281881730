"""Texts: reading them, turning them into token ids, and batching them by length."""

from .steps import vocabulary_size

__all__ = ["vocabulary_size"]
