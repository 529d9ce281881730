"""Data that is read from start to end: generators and tar shards; and Hugging Face's datasets, which may be."""

from . import hugging_face  # noqa: F401  (it registers itself)
