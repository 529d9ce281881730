"""Knowing a config before running it. Nothing here builds anything."""
