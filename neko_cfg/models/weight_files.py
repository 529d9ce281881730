"""Finding stored weights, and reading them one array at a time. Nothing here reads a pickle."""

from __future__ import annotations

import functools
import json
import os
import re
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from mindspore.train.checkpoint_pb2 import Checkpoint as CkptMessage

from ..config.errors import ConfigError, describe
from ..runs.arrays import ArrayFile, Arrays, as_bytes
from ..runs.checkpoints import Checkpoint, Checkpoints
from ..runs.hub import HUB_PREFIX, NotOnHubError, hub_file
from ..runs.inputs import outside_fact
from ..runs.storage import DamagedError

_WHOLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_PICKLES = (".bin", ".pt", ".pth", ".pkl", ".pickle")
_PICKLE_FIX = "pickles can run code, so convert it where you trust it: safetensors.torch.save_file(state_dict, path)."
_NOTES = "neko_cfg"  # our entry in a safetensors file's metadata
_CKPT_ENTRY = b"\n"  # how protobuf begins each element of a message's first field
_KINDS = {"F": "float", "I": "int", "U": "uint", "C": "complex", "BF": "bfloat"}


class LazyArray:
    """An array that is read from its file for each use, and so takes no memory in between."""

    def __init__(self, shape: Any, read: Callable[[], Any]) -> None:
        self.shape, self._read = tuple(shape), read

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self._read(), dtype).reshape(self.shape)


class _SafetensorsArray(LazyArray):
    def __init__(self, path: Path, start: int, entry: dict[str, Any]) -> None:
        first, end = entry["data_offsets"]
        kind = re.sub(r"^[A-Z]+(?=\d)", lambda letters: _KINDS.get(letters[0], letters[0]), entry["dtype"])
        self._path, self._offset, self._kind = path, start + first, kind
        super().__init__(
            entry["shape"], lambda: _typed(np.fromfile(path, np.uint8, end - first, offset=start + first), kind, path)
        )

    def read_into(self, tensor: Any) -> bool:
        """Straight into its memory, if that is the host's and of this type. One table may be half of a network."""
        view = None if tensor.has_init else tensor.asnumpy()
        if view is None or view.dtype.name != self._kind or not view.flags.carray:
            return False
        with self._path.open("rb") as stream:
            stream.seek(self._offset)
            return view.ctypes.data == tensor.data_ptr() and stream.readinto(as_bytes(view)) == view.nbytes


class StoredWeights(NamedTuple):
    arrays: dict[str, Any]
    notes: dict[str, Any]  # what a run knows about its weights: `classes` and `stem_pool`
    samples: dict[str, Any] | None = None  # a run's record of what it trained on and held out


# Finding


def locate(source: str) -> Path:
    """A file of weights, an index of shards, or a checkpoint's folder."""
    if source.startswith(HUB_PREFIX):
        return _on_hub(source)
    path = Path(source).expanduser().absolute()
    if not path.exists():
        on_hub = source if re.fullmatch(r"[\w-]+/[\w.-]+", source) else "OWNER/MODEL"
        fix = f"train that run first, or correct the path. For a model on the hub, write hf:{on_hub}."
        raise ConfigError(f"there are no weights at {source}.", fix=fix)
    if not path.is_dir() or (path / "state.json").exists():
        return path
    if (path / "run.json").exists() or (path / "ckpts").exists():
        return Checkpoints(path).find().path
    for name in (_WHOLE, _INDEX):
        if (path / name).exists():
            return path / name
    raise ConfigError(f"{source} is no run, and holds neither {_WHOLE} nor {_INDEX}.", fix="name the file itself.")


def _on_hub(name: str) -> Path:
    folder, file = _folder_and_file(name)
    if file.endswith(_PICKLES):
        raise ConfigError(f"{name} is a pickle, which is never read.", fix=_PICKLE_FIX)
    try:
        path = hub_file(folder, file or _WHOLE)
    except NotOnHubError as first:
        try:
            path = hub_file(folder, file or _INDEX)
        except NotOnHubError:
            if file or not first.is_certain:
                raise first from None
            fix = f"name its file, as in {name}/weights.safetensors. If it has only a .bin: {_PICKLE_FIX}"
            raise ConfigError(f"{name} has neither {_WHOLE} nor {_INDEX}.", fix=fix) from None
    for shard in _shards(path) if path.suffix == ".json" else ():
        hub_file(folder, shard)
    return path


def _folder_and_file(name: str) -> tuple[str, str]:
    """A hub name without the file that it ends in, if it ends in one."""
    endings = "|".join(map(re.escape, (".safetensors", ".json", ".ckpt", *_PICKLES)))
    found = re.fullmatch(rf"([^@/]+/[^@]+)/([^@/]+(?:{endings}))(@.*)?", name)
    return (found[1] + (found[3] or ""), found[2]) if found else (name, "")


def published_config(source: str) -> dict[str, Any]:
    """The config.json that lies beside the weights; empty if there is none. A run remembers it."""

    def look_up() -> Any:
        try:
            if source.startswith(HUB_PREFIX):
                return _json(hub_file(_folder_and_file(source)[0], "config.json"))
        except NotOnHubError as error:
            if error.is_certain:
                return {}
            raise
        file = locate(source).with_name("config.json")
        return _json(file) if file.exists() else {}

    return outside_fact(f"config.json of {source}", look_up)


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ConfigError(f"cannot read {path}. {describe(error)}") from None


def _shards(index: Path) -> list[str]:
    places = _json(index).get("weight_map")
    if not isinstance(places, dict) or not all(
        isinstance(one, str) and Path(one).name == one for one in places.values()
    ):
        raise ConfigError(f"{index} is no index of shards.", fix="its weight_map must name files that lie beside it.")
    return sorted(set(places.values()))


# Reading


def open_weights(path: Path) -> StoredWeights:
    """What `locate` found. Only the names and the shapes are read now."""
    if path.is_dir():
        return _of_checkpoint(Checkpoint(path), None)
    if path.match("ckpts/step-*/*.safetensors") and path.with_name("state.json").exists():
        return _of_checkpoint(Checkpoint(path.parent), path.stem)  # under an adapter, the file is only a part
    with path.open("rb") as stream:
        start = stream.read(9)
    if start[8:] != b"{" and start.startswith((b"PK\x03\x04", b"\x80")):
        raise ConfigError(f"{path} is a pickle, as PyTorch writes them, which is never read.", fix=_PICKLE_FIX)
    if path.suffix.lower() == ".ckpt":
        return StoredWeights(_of_ckpt(path), {})
    if path.suffix.lower() != ".json":
        return _of_safetensors(path)
    arrays: dict[str, Any] = {}
    for shard in _shards(path):
        more = _of_safetensors(path.with_name(shard)).arrays
        if twice := sorted(arrays.keys() & more.keys()):
            raise ConfigError(f"two shards of {path} hold {twice[0]}.", fix="fetch or write them again.")
        arrays |= more
    return StoredWeights(arrays, {})


def _of_checkpoint(checkpoint: Checkpoint, name: str | None) -> StoredWeights:
    weights: Any = checkpoint.weights(name) if name else checkpoint.final_weights()
    files: Any = weights.maps if isinstance(weights, ChainMap) else [weights]
    arrays = ChainMap(*(_of_safetensors(file.path).arrays for file in files))
    return StoredWeights(dict(arrays), notes_of(checkpoint), checkpoint.state.get("data", {}).get("samples"))


def notes_of(checkpoint: Checkpoint) -> dict[str, Any]:
    state = checkpoint.state
    pool = state["model"].get("stem_pool") if "model" in state else "same"  # format 1 knew no other
    return dict(classes=state.get("data", {}).get("classes"), stem_pool=pool)


def _of_safetensors(path: Path) -> StoredWeights:
    try:
        ArrayFile(path)  # checks the header against the file
    except DamagedError as error:
        raise ConfigError(str(error), fix="give a whole .safetensors or .ckpt file.") from None
    # The library maps the file, whose pages would count as a second copy, and gives NumPy no bfloat16.
    with path.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    notes = json.loads((header.pop("__metadata__", None) or {}).get(_NOTES, "{}"))
    return StoredWeights({key: _SafetensorsArray(path, start, entry) for key, entry in header.items()}, notes)


def _typed(content: Any, kind: str, path: Path) -> Any:
    if kind.lower() == "bfloat16":  # the upper half of a float32
        return np.left_shift(np.frombuffer(content, np.uint16), 16, dtype=np.uint32).view(np.float32)
    try:
        return np.frombuffer(content, kind.lower())
    except TypeError:
        raise ConfigError(f"{path} holds {kind}, which cannot be read.", fix="use weights of 16 or 32 bits.") from None


def _of_ckpt(path: Path) -> dict[str, Any]:
    """`mindspore.load_checkpoint` would hold the file in memory three times over."""
    pieces, forms = defaultdict(list), {}  # a large tensor is cut into several entries
    for span in _ckpt_spans(path):
        entry = _ckpt_entry(path, span)
        pieces[entry.tag].append(span)
        forms[entry.tag] = list(entry.tensor.dims), entry.tensor.tensor_type

    def read(key: str) -> Any:
        content = b"".join(_ckpt_entry(path, span).tensor.tensor_content for span in pieces[key])
        return _typed(content, forms[key][1], path)

    return {
        key: np.empty(0)
        if kind in ("str", "")
        else LazyArray([] if dims == [0] else dims, functools.partial(read, key))
        for key, (dims, kind) in forms.items()
    }


def _ckpt_spans(path: Path) -> Iterator[tuple[int, int]]:
    """Where each entry starts, and its length. Each is by itself a .ckpt."""
    with path.open("rb") as stream:
        while True:
            start = stream.tell()
            if stream.read(1) != _CKPT_ENTRY:
                break
            length = 0
            for shift, (byte,) in enumerate(iter(lambda: stream.read(1), b"")):
                length |= (byte & 127) << (7 * shift)
                if byte < 128:
                    break
            yield start, stream.tell() - start + length
            stream.seek(length, os.SEEK_CUR)
        stream.seek(start)
        if not start or stream.read(7) not in (b"", b"crc_num"):
            raise _not_a_ckpt(path)


def _ckpt_entry(path: Path, span: tuple[int, int]) -> Any:
    if sum(span) > path.stat().st_size:
        raise _not_a_ckpt(path)
    with path.open("rb") as stream:
        stream.seek(span[0])
        try:
            return CkptMessage.FromString(stream.read(span[1])).value[0]
        except Exception:  # protobuf's
            raise _not_a_ckpt(path) from None


def _not_a_ckpt(path: Path) -> ConfigError:
    return ConfigError(f"{path} is cut short, encrypted, or no MindSpore checkpoint.", fix="fetch or save it again.")


# Writing


def write_weights(path: Path, arrays: Arrays, notes: dict[str, Any]) -> Path:
    """One safetensors file, from which `open_weights` also gets the notes."""
    whole = {key: np.require(array, requirements="C") for key, array in arrays.items()}
    path.touch()
    mode = path.stat().st_mode
    safetensors.numpy.save_file(whole, path, {_NOTES: json.dumps(notes)})
    path.chmod(mode)  # the library leaves a file that only its owner can read
    return path


def copy_weights(path: Path, folder: Path) -> Path:
    """As one file, since shards and an adapter's checkpoints do not stand alone."""
    stored = open_weights(path)
    return write_weights(folder / _WHOLE, stored.arrays, stored.notes)
