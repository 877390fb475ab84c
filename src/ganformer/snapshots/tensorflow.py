"""TensorFlow snapshots: GANformer's, under its older and its newer names, and NVIDIA's StyleGAN2, which it extends."""

import re
from typing import Any

import torch
from torch import Tensor

from ganformer.artifacts.unpickle import Array, TensorFlowNetwork
from ganformer.errors import require
from ganformer.networks.config import RESOLUTIONS, DiscriminatorConfig, GeneratorConfig, MappingConfig
from ganformer.snapshots import classes
from ganformer.snapshots.renaming import (
    AT_LAYER,
    AT_RGB,
    Rule,
    Snapshot,
    Source,
    Tensors,
    layer_number,
    mean_rules,
    source_from,
)
from ganformer.snapshots.settings import FILTER, WHOLE_BATCH, Settings

ATTENTION_PARTS = {
    "query.content": "query",
    "query.position": "from_pos",
    "component_key.content": "key",
    "component_key.position": "to_pos",
    "value": "value",
    "output": "out",
}
TRAINING_AND_SAMPLING = (
    "truncation_psi truncation_cutoff truncation_psi_val truncation_cutoff_val w_avg_beta dlatent_avg_beta "
    "style_mixing component_mixing fused_modconv randomize_noise noise_mode style_mixing_prob num_fp16_res structure"
)
GANFORMERS = ("Generator", "G_GANformer", "G_GANsformer")
STYLEGAN2 = "G_main"


def convert(generator: TensorFlowNetwork, discriminator: TensorFlowNetwork, ema: TensorFlowNetwork) -> Snapshot:
    builder = ema.state["build_func_name"]
    require(
        builder in (*GANFORMERS, STYLEGAN2), f"its TensorFlow generator is a {builder}, not a GANformer or StyleGAN2"
    )
    weights = _tensors(ema)
    config = _generator_config(_settings(ema, "generator"), weights)
    critic, source = _discriminator(discriminator, bool(config.classes))
    return Snapshot(
        f"{'StyleGAN2' if builder == STYLEGAN2 else 'GANformer'} (TensorFlow)",
        config,
        critic,
        generator=_generator_source(_tensors(generator), config),
        generator_ema=_generator_source(weights, config),
        discriminator=source,
    )


def _settings(network: TensorFlowNetwork, owner: str) -> Settings:
    """Builders swallow any setting. One that the stored source never mentions cannot have changed the network."""
    values, source = network.state["static_kwargs"], network.state["build_module_src"]
    if f"def {network.state['build_func_name']}(" in source:
        words = set(re.findall(r"\w+", source))
        values = {name: value for name, value in values.items() if name in words}
    return Settings(owner, values)


def _tensors(network: TensorFlowNetwork, prefix: str = "") -> Tensors:
    """All variables, with kernels and matrices turned to PyTorch's axis order."""
    tensors = Tensors()
    for name, value in network.state["variables"]:
        tensor = torch.tensor(value.values if isinstance(value, Array) else value)
        if "weight" in name.rsplit("/", 1)[-1] and tensor.ndim in (2, 4):
            tensor = tensor.T if tensor.ndim == 2 else tensor.permute(3, 2, 0, 1)
        tensors[prefix + name] = tensor
    for name, component in network.state.get("components", {}).items():
        tensors.update(_tensors(component, f"{prefix}{name}/"))
    return tensors


def _take_common(settings: Settings) -> dict[str, Any]:
    for name in ("img2img", "local_attention", "ltnt2ltnt", "img2ltnt", "ltnt2img"):
        settings.only(name, 0, None)
    settings.only("num_channels", 3)
    settings.only("crop_ratio", None)
    settings.only("nonlinearity", "lrelu")
    settings.only("resample_kernel", FILTER)
    settings.only("fmap_decay", 1)
    settings.only("fmap_min", 1)
    settings.only("dtype", "float32")
    resolution = settings.take("resolution", 1024)
    if resolution not in RESOLUTIONS:
        settings.refuse("resolution", resolution)
    return {
        "resolution": resolution,
        "clamp": settings.take("conv_clamp"),
        "channel_base": 2 * settings.take("channel_base fmap_base", 16384),
        "channel_max": settings.take("channel_max fmap_max", 512),
    }


def _generator_config(settings: Settings, tensors: Tensors) -> GeneratorConfig:
    settings.only("synthesis_func", "G_synthesis", "G_synthesis_stylegan2")
    settings.only("mapping_func", "G_mapping")
    settings.only("fmap_const", None)
    pyramid = _take_common(settings)
    class_count = settings.take("c_dim label_size", 0)
    if class_count and "mapping/LabelEmbed/weight" not in tensors:  # Only ADA scales z and the class separately.
        settings.refuse("label_size", class_count)
    latent_dim, components = settings.take("w_dim dlatent_size", 512), settings.take("components_num", 1)
    for name in ("z_dim", "latent_size"):
        settings.only(name, latent_dim)
    for name in ("merge", "tanh", "latent_stem", "ltnt_stem", "component_dropout", "mapping_shared_dim"):
        settings.only(name, 0, None)
    settings.only("mapping_dim", None)
    settings.only("mapping_nonlinearity", "lrelu")
    settings.only("normalize_latents", True)
    settings.ignore(f"{TRAINING_AND_SAMPLING} merge_layer merge_type merge_same")
    settings.ignore("mapping_fmaps label_fmaps")  # The tensors' shapes say them.
    if not settings.take("transformer"):
        require(components == 1, f"generator setting components_num={components} needs transformer")
        components = 0
    attention = settings.attention()
    residual = bool(settings.take("mapping_resnet"))
    layers = settings.take("mapping_num_layers mapping_layersnum mapping_layers", 8)
    width = latent_dim if components or residual else len(tensors["mapping/Dense0/bias"])
    config = GeneratorConfig(
        **pyramid,
        architecture=settings.architecture("skip"),
        components=components,
        latent_dim=latent_dim,
        modulate=bool(settings.take("style", True)),
        noise=bool(settings.take("local_noise use_noise", True)),
        classes=classes.numbered_classes(class_count),
        output_conv=any("extraLayer" in name for name in tensors),
        attention=attention,
        mapping=MappingConfig(
            layers=layers - layers % 2 if residual else layers,
            residual=residual,
            self_attention=bool(settings.take("mapping_ltnt2ltnt")) and residual,
            heads=attention.heads,
            dropout=attention.dropout,
            component_positions=attention.component_positions,
            lr_multiplier=settings.take("mapping_lrmul", 0.01),
            normalize="each",
            normalize_global=not components,
            width=None if width == latent_dim else width,
        ),
    )
    settings.finish()
    return config


def _discriminator(network: TensorFlowNetwork, conditional: bool) -> tuple[DiscriminatorConfig, Source]:
    settings, tensors = _settings(network, "discriminator"), _tensors(network)
    depth, rate = settings.take("mapping_layers", 0), settings.take("mapping_lrmul", 0.1)
    rules: list[Rule] = []
    if conditional:
        layers = [tensors.layer(f"Mapping{index}/") for index in range(depth)]
        rows = classes.projected_rows(tensors.layer("Output/"), tensors.layer("LabelEmbed/"), layers, rate)
        rules = classes.output_rules(rows)
    config = _discriminator_config(settings, tensors, network.state["build_func_name"] == "D_main")
    return config, source_from([*rules, *_discriminator_rules(tensors, config)])


def _discriminator_config(settings: Settings, tensors: Tensors, from_ada: bool) -> DiscriminatorConfig:
    for name in ("transformer", "use_pagan", "use_spectral_norm"):
        settings.only(name, False, None)
    settings.only("score_max", 1)
    settings.ignore("c_dim label_size mapping_fmaps")  # The tensors' shapes say them.
    settings.ignore("freeze_layers adaptive_dropout num_fp16_res structure")
    settings.ignore(  # These act only through the discriminator's attention.
        "a_dim latent_size components_num num_heads attention_dropout ltnt_gate img_gate start_res end_res use_pos "
        "pos_dim pos_type pos_init pos_directions_num"
    )
    group_size = settings.take("mbstd_group_size", None if from_ada else 4)
    features = settings.take("mbstd_num_channels mbstd_num_features", 1)
    config = DiscriminatorConfig(
        **_take_common(settings),
        architecture=settings.architecture("resnet"),
        group_size=group_size or WHOLE_BATCH,
        group_features=features if from_ada or group_size > 1 else 0,
        head_width=len(tensors["4x4/Dense0/bias"]),
    )
    settings.finish()
    return config


def _generator_source(tensors: Tensors, config: GeneratorConfig) -> Source:
    def dense(stack: str, index: str | None, half: str | None, kind: str) -> Tensor:
        mapping = config.mapping
        if index is None:
            index = str((mapping.layers // 2 if mapping.residual else mapping.layers) - 1)
        elif mapping.residual:
            index = f"{index}_{int(half == 'second')}"
        return tensors[f"mapping/{'global/' if stack == 'global' and config.components else ''}Dense{index}/{kind}"]

    def block(index: str) -> str:
        return "synthesis/{0}x{0}".format(4 << int(index))

    def layer(index: str, position: str) -> str:
        return f"{block(index)}/{'Conv' if index == '0' else ('Conv0_up', 'Conv1')[int(position)]}"

    def modulated(scope: str, name: str) -> Tensor:
        tensor = tensors[f"{scope}/{name.replace('style.', 'mod_')}"]
        if name == "style.bias":
            return tensor + 1
        return tensor.flip(2, 3) if name == "weight" and scope.endswith("_up") else tensor

    def centroid_weight(*at: str) -> Tensor:
        rounds = range(config.attention.iterations)
        return torch.stack([tensors[f"{layer(*at)}/AttLayer_l2n/iter_{index}/st_weights"] for index in rounds])

    rules: list[Rule] = [
        ("embeddings", lambda: tensors["ltnt_emb/emb"]),
        *mean_rules(config, tensors["dlatent_avg"]),
        (r"mapping\.(\w+)_stack\.(?:output|blocks\.(\d+)\.(first|second))\.(\w+)", dense),
        (
            r"mapping\.local_stack\.blocks\.(\d+)\.attention\.(.+)\.(\w+)",
            lambda index, part, kind: tensors[f"mapping/AttLayer_{index}/{kind}_{ATTENTION_PARTS[part]}"],
        ),
        (r"synthesis\.constant", lambda: tensors["synthesis/4x4/Const/const"][0]),
        (AT_LAYER + "constant_noise", lambda b, i: tensors[f"synthesis/noise{layer_number(b, i)}"][0, 0]),
        (AT_LAYER + r"attention\.centroids", lambda *at: tensors[f"{layer(*at)}/AttLayer_l2n/toasgn_init"][0]),
        (AT_LAYER + r"attention\.centroid_weight", centroid_weight),
        (
            AT_LAYER + r"attention\.(.+)\.(\w+)",
            lambda b, i, part, kind: tensors[f"{layer(b, i)}/AttLayer_l2n/{kind}_{ATTENTION_PARTS[part]}"],
        ),
        (AT_LAYER + r"(?:conv\.)?(.+)", lambda b, i, name: modulated(layer(b, i), name)),
        (r"synthesis\.blocks\.(\d+)\.skip\.0\.weight", lambda b: tensors[f"{block(b)}/Skip/weight"]),
        (AT_RGB + r"conv\.(.+)", lambda b, name: modulated(f"{block(b)}/ToRGB/extraLayer", name)),
        (AT_RGB + r"(?:rgb\.)?(.+)", lambda b, name: modulated(f"{block(b)}/ToRGB", name)),
    ]
    if config.classes:
        embedding = tensors.layer("mapping/LabelEmbed/")
        rules = classes.generator_rules(config.mapping, tensors["mapping/Dense0/weight"], embedding) + rules
    return source_from(rules)


def _discriminator_rules(tensors: Tensors, config: DiscriminatorConfig) -> list[Rule]:
    def block(index: str) -> str:
        return "{0}x{0}".format(config.resolution >> int(index))

    parts = {"first": "Conv0", "second": "Conv1_down", "skip.1": "Skip"}
    head = {"conv": "4x4/Conv", "hidden": "4x4/Dense0", "output": "Output"}
    return [
        (r"from_rgb\.(\d+)\.(\w+)", lambda index, kind: tensors[f"{block(index)}/FromRGB/{kind}"]),
        (r"blocks\.(\d+)\.(.+)\.(\w+)", lambda index, part, kind: tensors[f"{block(index)}/{parts[part]}/{kind}"]),
        (r"(\w+)\.(\w+)", lambda part, kind: tensors[f"{head[part]}/{kind}"]),
    ]
