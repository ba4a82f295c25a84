"""`anet train`: a model from folders of photos, with masks, boxes or neither."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

import anet
from anet.cli import options
from anet.cli.evaluate import report
from anet.cli.resuming import resumable
from anet.extras import require_torch
from anet.model.devices import choose_device
from anet.model.storage import SHIPPED
from anet.model.streams import STREAMS
from anet.scoring.scorer import score_model
from anet.training.boxes import masks_from_boxes
from anet.training.recipes import RECIPES, Recipe, default_recipe
from anet.training.samples import Sample, find_frames, find_samples, split

BOX_MASKS = "masks-from-boxes"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--images", type=Path, metavar="DIR", help="photos with camouflaged objects")
    options.add_labels(parser, masks_required=False)
    add(
        "--boxes", type=Path, metavar="PATH", help="in place of --masks: any boxes that `pgmcore masks` reads"
    )
    options.add_folders(parser, "--present", "photos that show a camouflaged object, without masks")
    options.add_folders(
        parser, "--visible", "photos that show a plain animal, person or object, without masks"
    )
    add(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="the model's folder; repeat to resume"
    )
    add("--stream", help=f"{', '.join(STREAMS)}, or MODULE:FUNCTION for your own (default: dinov2)")
    add("--init", metavar="DIR", help="start from this trained model; 'shipped' for the shipped one")
    add("--size", type=int, help="side of the square input (default: the stream's own)")
    add("--backbone", metavar="NAME", help="a timm model (default: the stream's own)")
    options.add_backbone_folder(parser)
    add("--recipe", choices=RECIPES, help="default: frozen for dinov2, finetune for the other streams")
    add("--epochs", type=float, nargs="+", metavar="N", help="one number for each stage of the recipe")
    add("--batch-size", type=int, metavar="N")
    add("--validation", type=float, default=0.1, metavar="SHARE", help="held out and scored (default: 0.1)")
    add("--split-by-folder", action="store_true", help="hold out whole first-level folders, such as cameras")
    add("--recall", type=float, help="set the presence threshold to find this share of new objects")
    add("--cache", type=Path, metavar="DIR", help="for a frozen backbone's features (default: OUT/cache)")
    add("--seed", type=int, default=0)
    options.add_running(parser)


def run(args: argparse.Namespace) -> int:
    require_torch()
    import torch  # Only now, so that --help does without it.

    samples = _samples(args)
    training, validation = split(samples, args.validation, args.split_by_folder)
    device, cache = choose_device(args.device), args.cache or args.output / "cache"
    torch.manual_seed(args.seed)
    model = _starting_model(args).to(device)
    with resumable(args.output):
        anet.train(
            model,
            training,
            args.output,
            _recipe(args, model),
            validation=validation,
            recall=args.recall,
            cache=cache,
            seed=args.seed,
            progress=not args.quiet,
        )
    print(f"Saved in {args.output}, with a presence threshold of {model.config.threshold:.4g}.")
    if validation:
        with model.cached_features(cache):
            scores = score_model(model, tqdm(validation, "validation", disable=args.quiet))
        print(f"On the {len(validation)} held-out photos:\n{report(scores)}")
        if args.recall is not None:
            print("These photos set the threshold, so they show fewer misses than new ones will.")
    return 0


def _samples(args: argparse.Namespace) -> list[Sample]:
    if args.masks and args.boxes:
        raise ValueError("give --masks or --boxes, not both")
    if bool(args.images) != bool(args.masks or args.boxes):
        raise ValueError("--images goes with --masks or --boxes; photos without either go in --present")
    if args.boxes:
        frames = find_frames(args.negatives, args.present, args.visible, beside=[args.images])
        return masks_from_boxes(args.boxes, args.images, args.output / BOX_MASKS, not args.quiet) + frames
    if args.masks:
        return find_samples(
            args.images, args.masks, args.negatives, present=args.present, visible=args.visible
        )
    if not args.init:
        raise ValueError(
            "a new model needs --images with --masks or --boxes; without them, add --init shipped"
        )
    return find_frames(args.negatives, args.present, args.visible)


def _starting_model(args: argparse.Namespace) -> anet.ANet:
    if args.stream and args.stream not in STREAMS and ":" not in args.stream:
        raise ValueError(
            f"--stream must be one of {', '.join(STREAMS)} or MODULE:FUNCTION, got {args.stream}"
        )
    custom = None if args.stream in STREAMS else options.custom_stream(args.stream)
    if args.init is None:
        stream = custom or args.stream or "dinov2"
        return anet.ANet(
            stream,
            size=args.size,
            backbone=args.backbone,
            backbone_folder=args.backbone_folder,
            outcomes=3 if args.visible else 2,
        )
    if args.size or args.backbone or args.stream in STREAMS:
        raise ValueError("--init keeps that model's stream, size and backbone; leave those options out")
    start = SHIPPED if args.init == "shipped" else args.init
    model = anet.load(start, backbone_folder=args.backbone_folder, stream=custom)
    model.config = replace(model.config, threshold=0.5)
    return model


def _recipe(args: argparse.Namespace, model: anet.ANet) -> Recipe:
    recipe = RECIPES[args.recipe] if args.recipe else default_recipe(model.config.stream)
    if not args.images:  # With no masks, only the classification stream can learn.
        recipe = replace(recipe, stages=tuple(stage for stage in recipe.stages if not stage.stream_rate))
    if args.epochs:
        recipe = recipe.with_epochs(args.epochs)
    return recipe if args.batch_size is None else replace(recipe, batch_size=args.batch_size)
