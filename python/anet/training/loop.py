"""The training loop: the paper's two steps, and joint training."""

import hashlib
import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from anet.model.checkpoint import save
from anet.model.config import CAMOUFLAGED, EMPTY, VISIBLE
from anet.model.network import ANet
from anet.model.preprocess import View
from anet.model.storage import CHECKPOINT_FILE
from anet.training.batches import Batches, Item
from anet.training.recipes import Recipe, Stage, default_recipe
from anet.training.resume import STATE_FILE, RunState
from anet.training.samples import Sample
from pgmcore.files.atomic import StrPath
from pgmcore.jobs.interrupts import deferred_interrupt

SAVE_EVERY_SECONDS = 60.0
WARM_UP_SHARE = 0.05


def train(
    model: ANet,
    samples: Sequence[Sample],
    folder: StrPath,
    recipe: Recipe | None = None,
    *,
    validation: Sequence[Sample] = (),
    recall: float | None = None,
    cache: StrPath | None = None,
    seed: int = 0,
    progress: bool = True,
) -> None:
    """Train `model` in place, on its own device, and save it in `folder`.

    The same call continues an interrupted run, and on a CPU ends with the same weights. Ctrl-C takes effect
    once the current step is done and saved; a second one, at once.

    Parameters
    ----------
    samples
        From `find_samples` or `find_frames`. A photo whose mask is empty counts as an empty scene.
    recipe
        By default "frozen" for the "dinov2" stream, and "finetune" for the others.
    validation, recall
        Set the presence threshold so that it can be expected to find this share of new objects that
        are like the validation objects. That takes recall / (1 - recall) of them: 19 for 0.95.
    cache
        Where a frozen backbone's features are kept; by default `folder`/cache. Runs may share one.
    """
    folder, recipe = Path(folder), recipe or default_recipe(model.config.stream)
    if (folder / CHECKPOINT_FILE).exists() and not (folder / STATE_FILE).exists():
        raise ValueError(f"{folder} already holds a trained model; choose another folder")
    if recall is not None and not 0 < recall <= 1:
        raise ValueError(f"recall must be above 0 and at most 1, got {recall}")
    files = repr([(sample.name, sample.shows or sample.mask is None) for sample in samples])
    plan = {"model": model.config.to_json(), "recipe": repr(recipe), "seed": str(seed)}
    state = RunState(folder, plan | {"photos": hashlib.sha256(files.encode()).hexdigest()}, model)

    batches = Batches(model.config.size, model.device)
    batches.check([*samples, *validation], progress)
    _check_enough(model, recipe, samples, batches)
    held_out = [sample for sample in validation if batches.outcome(sample) == CAMOUFLAGED]
    if recall is not None and len(held_out) < objects_needed(recall):
        raise ValueError(
            f"a recall of {recall:g} needs {objects_needed(recall)} validation photos with an object, "
            f"but {len(held_out)} are held out; hold out more, or ask for less"
        )

    trainer = _Trainer(model, recipe, batches, state, seed, progress)
    with model.cached_features(folder / "cache" if cache is None else Path(cache)), torch.random.fork_rng():
        for index in range(state.stage, len(recipe.stages)):
            trainer.run_stage(index, samples)
        model.eval()
        if recall is not None:
            presences = [model.predict(sample.image).presence for sample in held_out]
            model.config = replace(model.config, threshold=threshold_for_recall(presences, recall))
    save(model, folder)
    state.path.unlink(missing_ok=True)


def _check_enough(model: ANet, recipe: Recipe, samples: Sequence[Sample], batches: Batches) -> None:
    outcomes = set(map(batches.outcome, samples))
    stages = [stage for stage in recipe.stages if stage.epochs]
    has_masks = any(batches.has_object[sample] for sample in samples)
    if not has_masks and any(stage.stream_rate for stage in stages):
        raise ValueError("training needs photos with a camouflaged object, but no training mask has one")
    if EMPTY not in outcomes and any(stage.classifier_rate for stage in stages):
        raise ValueError("the classification stream needs empty scenes to learn from; add negatives")
    if outcomes == {EMPTY}:
        raise ValueError("training needs photos with an object, but all are empty scenes")
    if VISIBLE in outcomes and model.config.outcomes == 2:
        raise ValueError("this model has two outcomes, so it cannot learn from photos of visible objects")


def objects_needed(recall: float) -> int:
    """Return how many held-out objects can vouch for a recall. No number can for 1, which counts as 0.99."""
    recall = min(recall, 0.99)
    return math.ceil(recall / (1 - recall) - 1e-9)


def threshold_for_recall(presences: Sequence[float], recall: float) -> float:
    """Return the highest threshold that a new object like these reaches with a chance of `recall`.

    A new object is equally likely to take any of n + 1 ranks, so it reaches the k-th highest of n with a
    chance of k / (n + 1).
    """
    rank = math.ceil(recall * (len(presences) + 1) - 1e-9)
    return sorted(presences, reverse=True)[min(max(rank, 1), len(presences)) - 1]


class _Trainer:
    def __init__(
        self, model: ANet, recipe: Recipe, batches: Batches, state: RunState, seed: int, progress: bool
    ) -> None:
        self.model, self.recipe, self.batches, self.state = model, recipe, batches, state
        self.seed, self.progress = seed, progress
        self.fixed_features: dict[Item, Tensor] = {}

    def run_stage(self, index: int, samples: Sequence[Sample]) -> None:
        stage = self.recipe.stages[index]
        if not (stage.negatives or stage.classifier_rate):
            samples = [sample for sample in samples if self.batches.has_object[sample]]
        elif not stage.classifier_rate:
            samples = [sample for sample in samples if sample.has_truth]
        steps = math.ceil(stage.epochs * math.ceil(len(samples) / self.recipe.batch_size_of(stage)))
        optimiser, first = self._optimiser(stage), self.state.step if index == self.state.stage else 0
        if first:
            self.state.restore(optimiser)
        self.fixed_features.clear()
        self.model.train().stream.train(stage.stream_rate > 0)
        saved_at, mean_loss = time.monotonic(), math.nan
        bar = tqdm(desc=stage.name, total=steps, initial=first, disable=not self.progress, mininterval=1)
        with bar, deferred_interrupt() as interrupted:
            for step, items in zip(range(steps), self._schedule(index, samples), strict=False):
                if step < first:
                    continue
                # Seeding each step makes dropout the same with and without an interruption.
                torch.manual_seed(hash((self.seed, index, step)))
                loss = self._step(stage, items, optimiser, (step + 0.5) / steps)
                mean_loss = loss if step == first else 0.98 * mean_loss + 0.02 * loss
                bar.set_postfix(loss=f"{mean_loss:.4f}", refresh=False)
                bar.update()
                if interrupted():
                    return self.state.write(index, step + 1, optimiser)
                if time.monotonic() - saved_at >= SAVE_EVERY_SECONDS:
                    self.state.write(index, step + 1, optimiser)
                    saved_at = time.monotonic()
            optimiser.zero_grad()
            self.state.write(index + 1, 0)

    def _schedule(self, index: int, samples: Sequence[Sample]) -> Iterator[list[Item]]:
        """Shuffled batches without end. Each epoch shows a photo's next view."""
        stage, order, epoch = self.recipe.stages[index], list(enumerate(samples)), 0
        size = self.recipe.batch_size_of(stage)
        shuffler = random.Random(f"{self.seed} {index}")
        while True:
            shuffler.shuffle(order)
            items = [(sample, self._view(stage, sample, epoch + n)) for n, sample in order]
            for start in range(0, len(items), size):
                yield items[start : start + size]
            epoch += 1

    def _view(self, stage: Stage, sample: Sample, turn: int) -> View:
        # The classifier sees both classes through the same views, or cropping would give the class away.
        for_masks = not stage.classifier_rate and self.batches.has_object[sample]
        number = turn % (self.recipe.views if for_masks else self.recipe.classifier_views)
        return View(number % 2 == 1, f"{sample.name} {number}" if number and self.recipe.crop else None)

    def _optimiser(self, stage: Stage) -> torch.optim.Optimizer:
        rates = ((self.model.stream, stage.stream_rate), (self.model.classifier, stage.classifier_rate))
        groups = [
            {"params": [p for p in part.parameters() if p.requires_grad], "lr": rate, "peak": rate}
            for part, rate in rates
            if rate
        ]
        if self.recipe.optimiser == "sgd":
            return torch.optim.SGD(groups, momentum=0.9, weight_decay=self.recipe.weight_decay)
        return torch.optim.AdamW(groups, weight_decay=self.recipe.weight_decay, fused=True)

    def _step(self, stage: Stage, items: list[Item], optimiser: torch.optim.Optimizer, done: float) -> float:
        loss = self._loss(stage, items)
        if not loss.isfinite():
            raise ValueError(f"the {stage.name} loss became {loss.item()}; try a lower learning rate")
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        if self.recipe.optimiser == "adamw":
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
                torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
        optimiser.step()
        return loss.item()

    def _loss(self, stage: Stage, items: list[Item]) -> Tensor:
        if not stage.stream_rate:
            return self._class_loss(self._fixed_features(items), items)
        images, masks = self.batches.load(items)
        output = self.model.stream(images)
        if not stage.classifier_rate:
            return self.model.stream.loss(output, masks)
        loss = self._class_loss(output.features, items)
        rows = [row for row, (sample, _) in enumerate(items) if sample.has_truth]
        return self.model.stream.loss(output.of(rows), masks[rows]) + loss if rows else loss

    def _class_loss(self, features: Tensor, items: list[Item]) -> Tensor:
        labels = self.batches.labels(items)
        losses = F.cross_entropy(self.model.classifier(features), labels, reduction="none")
        return (losses * self.recipe.presence_weight ** labels.clamp(max=1)).mean()

    def _fixed_features(self, items: list[Item]) -> Tensor:
        """While the segmentation stream is fixed, each view passes through it only once."""
        for item in items:
            if item not in self.fixed_features:
                with torch.no_grad():
                    self.fixed_features[item] = self.model.stream(self.batches.load([item])[0]).features[0]
        return torch.stack([self.fixed_features[item] for item in items])
