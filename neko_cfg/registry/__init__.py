"""Names for classes and functions, by kind, in MindFormers' vocabulary and in mmcv's."""

from .kinds import ModuleType as ModuleType
from .vocabularies import Register as Register
from .vocabularies import Registry as Registry
from .vocabularies import builder_for

MindFormerRegister, MindFormerModuleType = Register, ModuleType

build_callback = builder_for("callback")
build_config = builder_for("config")
build_core = builder_for("core")
build_dataloader = builder_for("dataset_loader")
build_dataset = builder_for("dataset")
build_dataset_loader = builder_for("dataset_loader")
build_encoder = builder_for("encoder")
build_head = builder_for("head")
build_layer = builder_for("base_layer")
build_loss = builder_for("loss")
build_lr = builder_for("lr")
build_mask = builder_for("mask_policy")
build_metric = builder_for("metric")
build_model = builder_for("models")
build_module = builder_for("modules")
build_optim = builder_for("optimizer")
build_pipeline = builder_for("pipeline")
build_processor = builder_for("processor")
build_sampler = builder_for("dataset_sampler")
build_tokenizer = builder_for("tokenizer")
build_trainer = builder_for("trainer")
build_transforms = builder_for("transforms")
build_wrapper = builder_for("wrapper")
