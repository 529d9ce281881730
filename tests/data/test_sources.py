import functools
import gzip
import hashlib
import http.server
import io
import tarfile
import threading

import numpy as np
import pytest
from PIL import Image

from neko_cfg import data as D
from neko_cfg.data.handler import LoadImageHandler


def picture(mode="RGB", colour="white", format="PNG", size=(6, 4), **options):
    Image.new(mode, size, colour).save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def test_a_folder_of_ordinary_files(work):
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {
        "猫/a.JPG": picture(format="JPEG", size=(4, 6), exif=turned),
        "猫/b.jpeg": picture("CMYK", (0, 0, 0, 0), "JPEG"),
        "猫/more/c.png": picture("I;16", 0x8080),
        "dog/d.png": picture("RGBA", (0, 0, 0, 0)),
        "dog/e.gif": picture("P", "white", "GIF"),
        "dog/f.bmp": picture("L", 128, "BMP"),
    }
    for name, content in (
        files | {"dog/.hidden.png": b"", "dog/notes.txt": b"", ".ipynb_checkpoints/g.png": b""}
    ).items():
        work.write(f"photos/{name}", content)
    dataset = D.BaseDataset(D.ImageFolderSource("photos"), LoadImageHandler())
    batch = D.Loader(dataset, training=False).one_batch()
    assert (dataset.classes, batch["label"].tolist(), batch["image"].shape) == (
        ["dog", "猫"],
        [0, 0, 0, 1, 1, 1],
        (6, 4, 6, 3),
    )
    assert batch["image"].mean((1, 2, 3)).tolist() == [255, 255, 128, 255, 255, 128]
    assert dataset.source.image_size(3) == (4, 6)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_broken_image_is_named(work, workers):
    work.write("photos/a/good.png", picture())
    work.write("photos/a/cut.jpg", picture(format="JPEG", size=(99, 99))[:700])
    with pytest.raises(D.DataError, match="cut.jpg"):
        list(D.Loader(D.BaseDataset(D.ImageFolderSource("photos"), LoadImageHandler()), workers=workers))


def test_folder_mistakes(work):
    for name in ("splits/train/a/1.png", "splits/val/a/1.png", "loose/1.png", "empty/notes.txt"):
        work.write(name, picture())
    for root, message in dict(
        splits="not classes", loose="no class folder", empty="no image", absent="no folder"
    ).items():
        with pytest.raises(D.DataError, match=message):
            D.ImageFolderSource(root)


def test_a_class_name_has_one_index_everywhere():
    def source(classes):
        return D.ArraySource(classes, image=np.zeros((len(classes), 1)), label=np.arange(len(classes)))

    both = D.BaseDataset(dict(one=source(["b", "c"]), other=source(["a", "c"])))
    assert (both.classes, [both[index]["label"] for index in range(4)]) == (["a", "b", "c"], [1, 2, 0, 2])
    held_out = D.BaseDataset(source(["c"]))
    held_out.use_classes(both.classes)
    assert D.Loader(held_out).one_batch()["label"].tolist() == [2]
    with pytest.raises(D.DataError, match="'d' is not among the training classes"):
        D.BaseDataset(source(["d"])).use_classes(both.classes)


def test_the_digits_hold_out_a_fifth_of_each_class():
    train, test = D.Digits(), D.Digits(train=False)
    assert (len(train), len(test), set(train.indices) & set(test.indices)) == (1438, 359, set())
    assert np.ptp(np.bincount(test.labels)) <= 2


@pytest.fixture
def server(work):
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=work.root / "served")
    ) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}/"
        running.shutdown()


def publish(work, monkeypatch, dataset, server, files):
    monkeypatch.setattr(dataset, "url", server)
    monkeypatch.setattr(
        dataset, "checksums", {name: hashlib.md5(content).hexdigest() for name, content in files.items()}
    )
    for name, content in files.items():
        work.write(f"served/{name}", content)


def test_idx_files_are_downloaded_and_checked(work, monkeypatch, server):
    images = bytes([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 3, *range(6)])
    files = {
        "t10k-images-idx3-ubyte.gz": gzip.compress(images),
        "t10k-labels-idx1-ubyte.gz": gzip.compress(bytes([0, 0, 8, 1, 0, 0, 0, 2, 7, 9])),
    }
    publish(work, monkeypatch, D.FashionMNIST, server, files)
    with pytest.raises(D.DataError, match="download=True"):
        D.FashionMNIST("data", train=False)
    sample = D.FashionMNIST("data", train=False, download=True)[1]
    assert (sample["image"].ravel().tolist(), sample["label"]) == ([3, 4, 5], 9)
    work.write("served/t10k-images-idx3-ubyte.gz", b"tampered")
    with pytest.raises(D.DataError, match="cannot download"):
        D.FashionMNIST("other", train=False, download=True)
    assert list((work.root / "other").iterdir()) == []
    work.write("data/t10k-images-idx3-ubyte.gz", files["t10k-images-idx3-ubyte.gz"][:20])
    with pytest.raises(D.DataError, match="damaged"):
        D.FashionMNIST("data", train=False)


def test_cifar_packed_or_not(work, monkeypatch, server):
    record = bytes([3, *[10] * 1024, *[20] * 1024, *[30] * 1024])
    path = work.write("unpacked/cifar-10-batches-bin/test_batch.bin", record * 2)
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        archive.add(path, "cifar-10-batches-bin/test_batch.bin")
    publish(work, monkeypatch, D.CIFAR10, server, {"cifar-10-binary.tar.gz": stream.getvalue()})
    for source in (D.CIFAR10("unpacked", train=False), D.CIFAR10("data", train=False, download=True)):
        assert (len(source), source[1]["image"][5, 7].tolist(), source.classes[source[1]["label"]]) == (
            2,
            [10, 20, 30],
            "cat",
        )
