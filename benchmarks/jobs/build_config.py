"""Time one system on the files in a folder: build_config.py SYSTEM FOLDER REPEATS"""

import importlib
import json
import sys
import time
import zlib

system, folder, repeats = sys.argv[1], sys.argv[2], int(sys.argv[3])
sys.path.insert(0, folder)
parts = importlib.import_module("parts")

if system.startswith("neko"):
    from neko_cfg import instantiate, load_config

    def build(name):
        return instantiate(load_config(f"{name}.{system.removeprefix('neko-')}").blocks)

elif system == "hydra":
    import hydra

    def build(name):
        with hydra.initialize_config_dir(folder, version_base=None):
            return hydra.utils.instantiate(hydra.compose(name).blocks, _convert_="all")

elif system == "mmengine":
    from mmengine import Config, Registry

    registry = Registry("parts")
    for part in (parts.Layer, parts.Activation):
        registry.register_module(module=part)

    @registry.register_module("Block")
    def block(name, layer, activation):
        return parts.Block(name, registry.build(layer), registry.build(activation))

    def build(name):
        return {key: registry.build(value) for key, value in Config.fromfile(f"{name}.py").blocks.items()}

else:
    finish = importlib.import_module("fiddle").build if system == "fiddle" else dict

    def build(name):
        return finish(importlib.import_module(name).make())


times = []
for copy in range(repeats + 1):
    start = time.perf_counter()
    built = build(f"c{copy}_child")
    times.append(time.perf_counter() - start)
print(json.dumps({"seconds": min(times[1:] or times), "digest": zlib.crc32(repr(built).encode())}))
