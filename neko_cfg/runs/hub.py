"""Files of models on the Hugging Face hub. Its own client fetches them, so its cache, token and mirror apply."""

from __future__ import annotations

import re
from pathlib import Path

from ..config.errors import ConfigError, describe
from ..config.extras import require

HUB_PREFIX = "hf:"

_NAME = re.compile(r"hf:(?P<model>[\w.-]+(/[\w.-]+)?)(/(?P<inside>[^@]+))?(@(?P<revision>.+))?")


class NotOnHubError(ConfigError):
    """The model has no such file. If `is_certain` is false, the hub could not be asked and the cache has none."""

    is_certain = True


def hub_file(name: str, file: str = "") -> Path:
    """The cached copy of a `file` of `hf:OWNER/MODEL`. The name may go on with `/PATH`, then with `@REVISION`."""
    if not (found := _NAME.fullmatch(name)):
        raise ConfigError(f"{name!r} names no model.", fix="write hf:OWNER/MODEL, as in hf:timm/resnet18.a1_in1k.")
    hub, model = require("huggingface_hub", f"reading {name}"), found["model"]
    errors = require("huggingface_hub.errors", f"reading {name}")
    place = dict(filename="/".join(filter(None, [found["inside"], file])), revision=found["revision"])
    try:
        return Path(hub.hf_hub_download(model, **place))
    except errors.LocalEntryNotFoundError:
        fix = "check the name and the network, or set HF_ENDPOINT to a mirror."
        absent = NotOnHubError(f"the hub did not give {place['filename']} of {model}, nor is it cached.", fix=fix)
        absent.is_certain = hub.try_to_load_from_cache(model, **place) is not None  # the cache notes absences too
        raise absent from None
    except errors.EntryNotFoundError:
        raise NotOnHubError(f"{model} has no file {place['filename']}.") from None
    except Exception as error:  # of whichever HTTP library the client uses
        fix = "check the name. For a private or gated model, set HF_TOKEN."
        raise ConfigError(f"cannot fetch {name}. {describe(error).splitlines()[0]}", fix=fix) from None
