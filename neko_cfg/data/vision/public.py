"""Well-known datasets, in the formats that their makers publish."""

from __future__ import annotations

import gzip
import math
import tarfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DataError
from ..sources import ArraySource
from ..split import Split
from ..types import ImageArray


class Digits(Split):
    """The UCI handwritten digits, 8 by 8 pixels, which ship in this package. A fifth is held out.

    E. Alpaydin and C. Kaynak (1998), https://doi.org/10.24432/C50P49, CC BY 4.0; see DIGITS.md beside this file.
    """

    def __init__(self, train: bool = True) -> None:
        table = np.loadtxt(Path(__file__).with_name("digits.csv.gz"), np.int32, delimiter=",")
        images = (table[:, :64] * 255 // 16).astype(np.uint8).reshape(-1, 8, 8, 1).view(ImageArray)
        super().__init__(ArraySource(range(10), image=images, label=table[:, 64]), train)


class _Published(ArraySource):
    url: str
    checksums: dict[str, str]

    def _find(self, root: Any, names: list[str], folders: list[str]) -> Path | None:
        paths = (Path(root, folder, name).expanduser() for folder in ("", *folders) for name in names)
        return next((path for path in paths if path.is_file()), None)

    def _fetch(self, root: Any, name: str, download: bool) -> Path:
        """Only downloads are checksummed: a packaged copy may be compressed differently."""
        if not download:
            raise DataError(f"{Path(root).absolute()} has no {name}. Correct the path, or pass download=True.")
        import pooch

        try:
            return Path(pooch.retrieve(self.url + name, f"md5:{self.checksums[name]}", name, Path(root).expanduser()))
        except (OSError, ValueError) as error:
            raise DataError(f"cannot download {self.url}{name}: {error}\nFetch it by hand into {root}.") from None


class MNIST(_Published):
    """Handwritten digits, by Y. LeCun, C. Cortes and C. Burges, from their IDX files, gzipped or not."""

    url = "https://ossci-datasets.s3.amazonaws.com/mnist/"
    checksums = {
        "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
        "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
        "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
    }
    names = tuple("0123456789")

    def __init__(self, root: Any, train: bool = True, download: bool = False) -> None:
        part = "train" if train else "t10k"
        images, labels = (self._read(root, f"{part}-{kind}-ubyte", download) for kind in ("images-idx3", "labels-idx1"))
        super().__init__(self.names, image=images[..., None].view(ImageArray), label=labels.astype(np.int32))

    def _read(self, root: Any, name: str, download: bool) -> Any:
        path = self._find(root, [name, f"{name}.gz"], [f"{type(self).__name__}/raw"])
        path = path or self._fetch(root, f"{name}.gz", download)
        try:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            shape = np.frombuffer(data, ">u4", data[3], 4).tolist()
            return np.frombuffer(data, np.uint8, offset=4 + 4 * len(shape)).reshape(shape)
        except (OSError, EOFError, ValueError, IndexError, zlib.error) as error:
            raise DataError(f"{path} is damaged ({error}). Delete it, and fetch it again.") from None


class FashionMNIST(MNIST):
    """Zalando's pictures of clothing, by H. Xiao, K. Rasul and R. Vollgraf, in MNIST's format."""

    url = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    checksums = {
        "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
        "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
        "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
    }
    names = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")


class CIFAR10(_Published):
    """Small photographs, by A. Krizhevsky, from the binary version, packed or not. The other version is a pickle."""

    url = "https://www.cs.toronto.edu/~kriz/"
    checksums = {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"}
    names = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

    def __init__(self, root: Any, train: bool = True, download: bool = False) -> None:
        wanted = [f"data_batch_{number}.bin" for number in range(1, 6)] if train else ["test_batch.bin"]
        files = [self._find(root, [name], ["cifar-10-batches-bin"]) for name in wanted]
        shape = (3, 32, 32)
        try:
            parts = (
                [file.read_bytes() for file in files if file] if all(files) else self._unpacked(root, wanted, download)
            )
            records = np.frombuffer(b"".join(parts), np.uint8).reshape(-1, 1 + math.prod(shape))
        except (OSError, EOFError, KeyError, ValueError, tarfile.TarError, zlib.error) as error:
            raise DataError(
                f"the CIFAR-10 files in {root} are damaged ({error}). Delete them, and fetch them again."
            ) from None
        images = np.moveaxis(records[:, 1:].reshape(-1, *shape), 1, 3).view(ImageArray)
        super().__init__(self.names, image=images, label=records[:, 0].astype(np.int32))

    def _unpacked(self, root: Any, wanted: list[str], download: bool) -> list[bytes]:
        (name,) = self.checksums
        with tarfile.open(self._find(root, [name], []) or self._fetch(root, name, download)) as archive:
            members = (member for member in archive if member.isfile() and Path(member.name).name in wanted)
            found = {Path(member.name).name: archive.extractfile(member).read() for member in members}  # type: ignore[union-attr]
        return [found[name] for name in wanted]
