"""Handlers: steps over a dict sample, with key maps to say which entries they read and write."""

from .chains import DataHandler, HandlerChain, HandlerGroup, SyncHandler
from .vision.handlers import ImageHandler, LoadImageHandler
from .vision.mixing import MixUPHandler

__all__ = [
    "DataHandler",
    "HandlerChain",
    "HandlerGroup",
    "ImageHandler",
    "LoadImageHandler",
    "MixUPHandler",
    "SyncHandler",
]
