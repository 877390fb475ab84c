"""Snapshots of GANformer's PyTorch version, of StyleGAN2-ADA-PyTorch, and of the stylegan3 repository's StyleGAN2."""

from typing import Any

from ganformer.artifacts.unpickle import Record
from ganformer.errors import require
from ganformer.networks.config import AttentionConfig, DiscriminatorConfig, GeneratorConfig, MappingConfig
from ganformer.snapshots import classes
from ganformer.snapshots.renaming import (
    AT_LAYER,
    AT_RGB,
    Rule,
    Snapshot,
    Source,
    Tensors,
    matching_discriminator,
    mean_rules,
    source_from,
)
from ganformer.snapshots.settings import FILTER, WHOLE_BATCH, Settings

ATTENTION_PARTS = {
    "query.content": "to_queries",
    "query.position": "from_pos_map",
    "component_key.content": "to_keys",
    "component_key.position": "to_pos_map",
    "value": "to_values",
    "output": "modulation",
}


def convert(content: dict[str, Any]) -> Snapshot:
    ganformer = "Gs" in content
    ema = content["Gs" if ganformer else "G_ema"]
    weights = _tensors(ema)
    require("synthesis.input.affine.weight" not in weights, "it is an alias-free StyleGAN3; take a stylegan2 file")
    config = _generator_config(ema, ganformer)
    critic, discriminator = matching_discriminator(config), None
    if content.get("D") is not None:
        critic, discriminator = _discriminator(content["D"], ganformer)
    return Snapshot(
        "GANformer (PyTorch)" if ganformer else "StyleGAN2-ADA (PyTorch)",
        config,
        critic,
        generator=_generator_source(_tensors(content.get("G") or ema), config, ganformer),
        generator_ema=_generator_source(weights, config, ganformer),
        discriminator=discriminator,
    )


def _settings(network: Record, owner: str) -> Settings:
    names = ["c_dim", "img_resolution", "img_channels"]
    if owner == "generator":
        latent = ["z_dim", "c_dim", "w_dim", "k"] if "k" in network.state else ["z_dim", "c_dim", "w_dim"]
        names = [*latent, *names[1:]]
    positional = network.state["_init_args"]
    require(len(positional) <= len(names), f"the {owner} was built with unnamed optional arguments")
    settings = Settings(owner, dict(zip(names, positional, strict=False)) | network.state["_init_kwargs"])
    settings.only("img_channels", 3)
    settings.only("crop_ratio", None)
    settings.ignore("reg_interval opt_args")  # GANformer's training loop passes these on, and nothing reads them.
    return settings


def _clamp(network: Record, *path: str) -> float | None:
    """From a layer itself, since the repositories' defaults differ and are not among the stored settings."""
    for name in path:
        network = network.state["_modules"][name]
    return network.state.get("conv_clamp")


def _tensors(module: Record, prefix: str = "") -> Tensors:
    own = module.state["_parameters"] | module.state["_buffers"]
    tensors = Tensors({(prefix + name).replace("biasAct.", ""): value for name, value in own.items()})
    for name, child in module.state["_modules"].items():
        if child is not None:
            tensors.update(_tensors(child, f"{prefix}{name}."))
    return tensors


def _take_common(settings: Settings) -> None:
    for name in ("act", "activation"):
        settings.only(name, "lrelu")
    for name in ("resample_kernel", "resample_filter"):
        settings.only(name, FILTER)
    settings.ignore("num_fp16_res fp16_channels_last fused_modconv_default conv_clamp dim_base")


def _generator_config(network: Record, ganformer: bool) -> GeneratorConfig:
    settings = _settings(network, "generator")
    mapping = settings.section("mapping_kwargs")
    # The stylegan3 repository keeps these among the generator's own.
    synthesis = settings.section("synthesis_kwargs") if "synthesis_kwargs" in settings.unread else settings
    class_count = settings.take("c_dim", 0)
    if class_count and mapping.unread.get("resnet"):
        settings.refuse("c_dim", class_count)
    latent_dim = settings.take("w_dim")
    components = settings.take("k", 1) - 1
    settings.only("z_dim", latent_dim)
    settings.ignore("component_dropout")  # It acts only in training.
    for section in (mapping, synthesis):
        _take_common(section)
        require(
            bool(section.take("transformer")) == (components > 0),
            f"{section.owner} setting transformer does not agree with k={components + 1}",
        )
    for name in ("latent_stem", "ltnt_stem"):
        synthesis.only(name, False, None)
    synthesis.only("crop_ratio", None)
    config = GeneratorConfig(
        resolution=settings.take("img_resolution"),
        channel_base=synthesis.take("channel_base", 32768),
        channel_max=synthesis.take("channel_max", 512),
        architecture=synthesis.architecture("skip"),
        clamp=_clamp(network, "synthesis", "b4", "conv1"),
        components=components,
        latent_dim=latent_dim,
        modulate=bool(synthesis.take("style", True)),
        noise=bool(synthesis.take("local_noise use_noise", True)),
        output_conv=ganformer,
        classes=classes.numbered_classes(class_count),
        mapping=_mapping_config(mapping, latent_dim, components, ganformer),
        attention=synthesis.attention() if ganformer else AttentionConfig(),
    )
    for section in (settings, mapping, synthesis):
        section.finish()
    return config


def _mapping_config(settings: Settings, latent_dim: int, components: int, ganformer: bool) -> MappingConfig:
    settings.only("layer_dim", None, latent_dim)
    width = settings.take("layer_features")
    for name in ("shared", "ltnt_gate"):
        settings.only(name, False, None)
    settings.ignore("w_avg_beta embed_dim embed_features")
    layers = settings.take("num_layers", 8)
    residual = bool(settings.take("resnet"))
    if ganformer:  # It rounds a residual network up to whole blocks, and gives a plain one an extra output layer.
        layers += layers % 2 if residual else 1
    return MappingConfig(
        layers=layers,
        residual=residual,
        self_attention=bool(settings.take("ltnt2ltnt")),
        heads=settings.take("num_heads", 1),
        dropout=settings.take("attention_dropout", 0.12),
        component_positions=bool(settings.take("use_pos")),
        lr_multiplier=settings.take("lrmul lr_multiplier", 0.01),
        normalize="together",
        normalize_global=bool(settings.take("normalize_global", True)) or not components,
        width=None if width == latent_dim else width,
    )


def _discriminator(network: Record, ganformer: bool) -> tuple[DiscriminatorConfig, Source]:
    settings, tensors = _settings(network, "discriminator"), _tensors(network)
    mapping = settings.section("mapping_kwargs")
    rules: list[Rule] = []
    if settings.take("c_dim"):
        rows = tensors.layer("b4.out.")
        if not ganformer:
            mapping.only("activation", "lrelu")
            layers = [tensors.layer(f"mapping.fc{index}.") for index in range(mapping.take("num_layers", 8))]
            rate = mapping.take("lr_multiplier", 0.01)
            rows = classes.projected_rows(rows, tensors.layer("mapping.embed."), layers, rate)
        rules = classes.output_rules(rows)
    config = _discriminator_config(settings, _clamp(network, "b4", "conv"))
    return config, source_from([*rules, *_discriminator_rules(tensors, config)])


def _discriminator_config(settings: Settings, clamp: float | None) -> DiscriminatorConfig:
    blocks, head = settings.section("block_kwargs"), settings.section("epilogue_kwargs")
    for section in (settings, blocks, head):
        _take_common(section)
    blocks.ignore("freeze_layers")
    settings.ignore("cmap_dim")  # The tensors' shapes say it.
    group_size = head.take("mbstd_group_size", 4)
    config = DiscriminatorConfig(
        resolution=settings.take("img_resolution"),
        channel_base=settings.take("channel_base", 32768),
        channel_max=settings.take("channel_max", 512),
        architecture=settings.architecture("resnet"),
        clamp=clamp,
        group_size=group_size or WHOLE_BATCH,
        group_features=head.take("mbstd_num_channels", 1),
    )
    for section in (settings, blocks, head):
        section.finish()
    return config


def _generator_source(tensors: Tensors, config: GeneratorConfig, ganformer: bool) -> Source:
    stacks = {"local": "mapping.mlp", "global": "mapping.global_mlp"}

    def dense(stack: str, index: str | None, half: str | None, kind: str) -> Any:
        if not ganformer:
            return tensors[f"mapping.fc{config.mapping.layers - 1 if index is None else index}.{kind}"]
        inner = f".fc{int(half == 'second')}" if config.mapping.residual else ""
        return tensors[f"{stacks[stack]}.{'out_layer' if index is None else f'l{index}{inner}'}.{kind}"]

    def block(index: str) -> str:
        return f"synthesis.b{4 << int(index)}"

    def layer(index: str, position: str) -> str:
        return f"{block(index)}.conv{1 if index == '0' else position}"

    def rename(name: str) -> str:
        return name.replace("style", "affine").replace("constant_noise", "noise_const")

    iterations = config.attention.iterations
    rules: list[Rule] = [
        ("embeddings", lambda: tensors["pos"]),
        *mean_rules(config, tensors["mapping.w_avg"]),
        (r"mapping\.(\w+)_stack\.(?:output|blocks\.(\d+)\.(first|second))\.(\w+)", dense),
        (
            r"mapping\.local_stack\.blocks\.(\d+)\.attention\.(.+)\.(\w+)",
            lambda index, part, kind: tensors[f"mapping.mlp.sa{index}.{ATTENTION_PARTS[part]}.{kind}"],
        ),
        (r"synthesis\.constant", lambda: tensors["synthesis.b4.const"]),
        (AT_LAYER + r"attention\.centroids", lambda *at: tensors[f"{layer(*at)}.transformer.centroids"][0]),
        (
            AT_LAYER + r"attention\.centroid_weight",
            lambda *at: tensors[f"{layer(*at)}.transformer.att_weight"].expand(iterations, -1, -1, -1),
        ),
        (
            AT_LAYER + r"attention\.(.+)\.(\w+)",
            lambda b, i, part, kind: tensors[f"{layer(b, i)}.transformer.{ATTENTION_PARTS[part]}.{kind}"],
        ),
        (AT_LAYER + r"(?:conv\.)?(.+)", lambda b, i, name: tensors[f"{layer(b, i)}.{rename(name)}"]),
        (r"synthesis\.blocks\.(\d+)\.skip\.0\.weight", lambda b: tensors[f"{block(b)}.skip.weight"]),
        (AT_RGB + r"conv\.(.+)", lambda b, name: tensors[f"{block(b)}.conv_last.{rename(name)}"]),
        (AT_RGB + r"(?:rgb\.)?(.+)", lambda b, name: tensors[f"{block(b)}.torgb.{rename(name)}"]),
    ]
    if config.classes:
        first = dense("global", "0" if config.mapping.layers > 1 else None, "first", "weight")
        rules = classes.generator_rules(config.mapping, first, tensors.layer("mapping.embed.")) + rules
    return source_from(rules)


def _discriminator_rules(tensors: Tensors, config: DiscriminatorConfig) -> list[Rule]:
    def block(index: str) -> str:
        return f"b{config.resolution >> int(index)}"

    parts = {"first": "conv0", "second": "conv1", "skip.1": "skip", "conv": "conv", "hidden": "fc", "output": "out"}
    return [
        (r"from_rgb\.(\d+)\.(\w+)", lambda index, kind: tensors[f"{block(index)}.fromrgb.{kind}"]),
        (r"blocks\.(\d+)\.(.+)\.(\w+)", lambda index, part, kind: tensors[f"{block(index)}.{parts[part]}.{kind}"]),
        (r"(\w+)\.(\w+)", lambda part, kind: tensors[f"b4.{parts[part]}.{kind}"]),
    ]
