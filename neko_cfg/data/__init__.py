"""One data pipeline over NumPy and Pillow: transforms, handlers, sources, buckets and a loader."""

from .dataset import BaseDataset
from .errors import DataError
from .fitted import Fitted
from .items import Categorize, RandomSplitter, RegexLabeller, parent_label, uniqueify, using_attr
from .lists import DataLoaders, Datasets, TfmdDL, TfmdLists, show_at
from .loader import Loader
from .pad import Pad
from .pipeline import Compose, Pipeline
from .samplers import ClassBalanced, Sampler, SamplesPerClass, Weighted
from .show import show_image, show_title, show_titled_image
from .sources import ArraySource, IndexSource, Source
from .split import Split
from .streams.source import StreamSource
from .streams.tar import TarSource
from .tables.source import TableSource
from .text.bucket import LengthBucket
from .text.source import TextSource
from .text.steps import Tokenize
from .transform import ItemTransform, Transform
from .types import (
    Boxes,
    Category,
    ImageArray,
    Keypoints,
    Mask,
    PILImage,
    PILMask,
    TensorCategory,
    TensorImage,
    TensorMask,
    Unmoved,
    fastuple,
)
from .vision.buckets import BaseBucket, FixedBucket, RatioBucket
from .vision.folders import ImageFolderSource, ImageLabelSource, UnlabelledSource, get_image_files
from .vision.pairs import ImageMaskSource, ImagePairSource
from .vision.public import CIFAR10, MNIST, Digits, FashionMNIST
from .vision.steps import (
    CenterCrop,
    ColorJitter,
    FlipItem,
    ImageTransform,
    IntToFloatTensor,
    Normalize,
    RandomAffine,
    RandomCrop,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomVerticalFlip,
    Resize,
    ToTensor,
    aug_transforms,
)

__all__ = [
    "CIFAR10",
    "MNIST",
    "ArraySource",
    "BaseBucket",
    "BaseDataset",
    "Boxes",
    "Categorize",
    "Category",
    "CenterCrop",
    "ClassBalanced",
    "ColorJitter",
    "Compose",
    "DataError",
    "DataLoaders",
    "Datasets",
    "Digits",
    "FashionMNIST",
    "Fitted",
    "FixedBucket",
    "FlipItem",
    "ImageArray",
    "ImageFolderSource",
    "ImageLabelSource",
    "ImageMaskSource",
    "ImagePairSource",
    "ImageTransform",
    "IndexSource",
    "IntToFloatTensor",
    "ItemTransform",
    "Keypoints",
    "LengthBucket",
    "Loader",
    "Mask",
    "Normalize",
    "PILImage",
    "PILMask",
    "Pad",
    "Pipeline",
    "RandomAffine",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomSplitter",
    "RandomVerticalFlip",
    "RatioBucket",
    "RegexLabeller",
    "Resize",
    "Sampler",
    "SamplesPerClass",
    "Source",
    "Split",
    "StreamSource",
    "TableSource",
    "TarSource",
    "TensorCategory",
    "TensorImage",
    "TensorMask",
    "TextSource",
    "TfmdDL",
    "TfmdLists",
    "ToTensor",
    "Tokenize",
    "Transform",
    "UnlabelledSource",
    "Unmoved",
    "Weighted",
    "aug_transforms",
    "fastuple",
    "get_image_files",
    "parent_label",
    "show_at",
    "show_image",
    "show_title",
    "show_titled_image",
    "uniqueify",
    "using_attr",
]
