"""Texts: reading them, turning them into token ids, and batching them by length."""
