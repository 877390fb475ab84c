"""A GAN's settings and networks, and how they are stored and loaded. `gan.py` trains them."""

import copy
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from ganformer import progress
from ganformer.artifacts.tensor_files import load_weights, shapes, with_prefix
from ganformer.errors import require, require_positive
from ganformer.imaging.augmentation import Augmentation
from ganformer.latents.classes import Labels
from ganformer.latents.seeds import seeded
from ganformer.lightning_modules.anchoring import Anchoring
from ganformer.lightning_modules.recipe import Recipe
from ganformer.lightning_modules.scheduled import ScheduledModule
from ganformer.losses.anchored import Anchors
from ganformer.losses.objectives import Objective
from ganformer.networks.config import DiscriminatorConfig, GeneratorConfig
from ganformer.networks.critic import Critic
from ganformer.networks.discriminator import Discriminator
from ganformer.networks.generator import Generator
from ganformer.networks.inheritance import for_other_classes, inherited_state
from ganformer.predictors.backbones import stage_shapes
from ganformer.predictors.panel import trusted_names
from ganformer.sampling.loading import load_model


class GanNetworks(ScheduledModule):
    discriminator: Discriminator | Critic
    path_length_mean: Tensor
    real_sign_sum: Tensor
    _needs_own_objective: str | None = None  # A checkpoint only names that class: loading one imports nothing.

    def __init__(
        self,
        generator: GeneratorConfig = GeneratorConfig(),  # noqa: B008 - never changed; the CLI reads the defaults here
        discriminator: DiscriminatorConfig = DiscriminatorConfig(),  # noqa: B008
        recipe: Recipe = Recipe(),  # noqa: B008
        kimg: float = 25000,
        seed: int = 0,
        micro_batch: int | None = None,
        compile: bool | None = None,
        cuda_graphs: bool = False,
        anchors: Anchors = Anchors(),  # noqa: B008
        objective: Objective | None = None,
    ) -> None:
        """A GANformer or StyleGAN2 with its discriminator.

        Args:
            generator: The generator's settings.
            discriminator: The discriminator's settings.
            recipe: Losses, optimisers and averaging.
            anchors: For the anchored loss: its frozen networks, codes and weights.
            objective: Your own adversarial loss, in place of the recipe's; in a config, its class path.
            kimg: Training stops after this many thousand real images.
            seed: Decides the initial weights and every random number in training.
            micro_batch: Most images on a device at once, in training and evaluation; by default its whole batch.
            compile: Run the adversarial phase through `torch.compile`; by default on a GPU with a compiler, from
                200 kimg.
            cuda_graphs: Replay each phase as a CUDA graph, when training on one GPU. Not yet tried on hardware.
        """
        super().__init__(kimg, seed)
        require(generator.resolution == discriminator.resolution, "both networks must have the same resolution")
        require_positive(micro_batch=micro_batch)
        self.automatic_optimization = False
        require(objective is None or recipe.loss != "anchored", "your own objective cannot go with the anchored loss")
        self.own_objective = objective
        self.recipe = recipe
        self.micro_batch = micro_batch
        self.compiles = compile
        self.cuda_graphs = cuda_graphs
        self.anchoring = Anchoring(anchors, generator) if recipe.loss == "anchored" else None
        classes = len(generator.classes)
        with seeded(seed):
            self.generator = Generator(generator)
            if self.anchoring is None:
                self.discriminator = Discriminator(discriminator, classes)
            else:
                self.discriminator = Critic(
                    discriminator, stage_shapes(anchors.backbones, generator.resolution), classes
                )
        self.generator_ema = copy.deepcopy(self.generator).eval().requires_grad_(False)
        self.generator_ema.batch_limit = micro_batch
        self.augmentation = Augmentation(generator.resolution, recipe.augment_probability)
        self.register_buffer("path_length_mean", torch.zeros(()))
        self.register_buffer("real_sign_sum", torch.zeros(()))

    def forward(self, z: Tensor, truncation: float = 1.0, labels: Labels | None = None) -> Tensor:
        """The averaged generator's images for z [B, components + 1, d], in about [-1, 1]."""
        return self.generator_ema(z, truncation, labels=labels)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, map_location: Any = None, **overrides: Any) -> Self:  # type: ignore[override]
        """From a checkpoint, a run folder or a packaged model's name. Keywords replace the stored arguments."""
        checkpoint = load_model(checkpoint_path)
        settings = checkpoint["settings"]
        require("generator" in settings["model"], f"{checkpoint_path} holds no generator")
        stored = {name: settings[name] for name in ("kimg", "seed") if name in settings}
        gan = cls(**cls.arguments_from(settings["model"]) | stored | overrides)
        if with_prefix(checkpoint["state_dict"], "generator"):
            load_weights(gan, checkpoint["state_dict"], checkpoint_path)
            if gan.anchoring is not None:
                gan.anchoring.load_from(checkpoint)
        else:  # An export or an import has only the averaged generator.
            gan.fine_tune_from(checkpoint, checkpoint_path)
        gan._needs_own_objective = checkpoint.get("objective")
        return gan.to(map_location or "cpu")

    @classmethod
    def arguments_from(cls, model: dict[str, Any]) -> dict[str, Any]:
        """The constructor's arguments from stored `settings`. A class that they name is never imported."""
        # Plain values, which include a subclass's own, pass as they are.
        arguments: dict[str, Any] = {name: model[name] for name in model if name not in ("control", "anchors")}
        arguments["generator"] = GeneratorConfig.from_settings(model["generator"])
        arguments["discriminator"] = DiscriminatorConfig(**model["discriminator"])
        arguments["recipe"] = Recipe(**model.get("recipe", {}))
        if "anchors" in model:
            predictors = trusted_names(model["anchors"]["predictors"], "model.anchors.predictors")
            arguments["anchors"] = Anchors(**model["anchors"] | {"predictors": predictors})
        return arguments

    def settings(self) -> dict[str, Any]:
        settings = {
            "generator": asdict(self.generator.config),
            "discriminator": asdict(self.discriminator.config),
            "recipe": asdict(self.recipe),
            "micro_batch": self.micro_batch,
            "compile": self.compiles,
            "cuda_graphs": self.cuda_graphs,
        }
        return settings if self.anchoring is None else settings | {"anchors": asdict(self.anchoring.options)}

    def on_train_end(self) -> None:
        self.generator_ema.estimate_w_mean()  # So that truncation is right, even if nothing was saved.

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.generator_ema.estimate_w_mean()  # In place, so the state already in `checkpoint` sees it.
        if self.anchoring is not None:
            self.anchoring.save_to(checkpoint)
        if self.own_objective is not None:
            checkpoint["objective"] = type(self.own_objective).__name__
        super().on_save_checkpoint(checkpoint)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._needs_own_objective = checkpoint.get("objective")
        if self.anchoring is not None:
            self.anchoring.load_from(checkpoint)

    def load_for_evaluation(self, checkpoint: dict[str, Any], source: str | Path) -> None:
        load_weights(self.generator_ema, with_prefix(checkpoint["state_dict"], "generator_ema"), source)

    def fine_tune_from(self, checkpoint: dict[str, Any], source: str | Path) -> None:
        """The averaged generator is the better one, so training goes on from it."""
        config = checkpoint["settings"]["model"]["generator"]

        def stored_state(name: str, network: nn.Module) -> dict[str, Tensor]:
            state = with_prefix(checkpoint["state_dict"], name)
            same = config.get("classes", []) == self.generator.config.classes
            return state if same else for_other_classes(network.state_dict(), state)

        stored = stored_state("generator_ema", self.generator)
        load_weights(self.generator_ema, inherited_state(self.generator, stored, config["resolution"]), source)
        self.generator.load_state_dict(self.generator_ema.state_dict())
        if self.anchoring is not None:
            self.anchoring.inherited = self.generator_ema
        stored = stored_state("discriminator", self.discriminator)
        if shapes(stored) == shapes(self.discriminator.state_dict()):
            self.discriminator.load_state_dict(stored)
        else:
            progress.report(f"The discriminator starts afresh: {source} holds none that fits")
