import json
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from anet_scenes import QUICK, TinyStream, scene, tiny_model, tiny_vit, write_scenes
from hypothesis import given
from hypothesis import strategies as st

import anet
from anet.backbones import Backbone
from anet.cli import main
from anet.model.checkpoint import write_tensors
from anet.model.storage import CHECKPOINT_FILE, checkpoint_file, read_tensors
from anet.scoring.scorer import score_model
from anet.training import loop as training

JOINT = anet.Stage(2, stream_rate=1e-3, classifier_rate=1e-3)


def train(model, samples, folder, recipe=QUICK, **options):
    anet.train(model, samples, folder, recipe, progress=False, **options)
    return model


def test_learns_scenes_that_it_has_not_seen(trained, backbone_folder):
    model = anet.load(trained, backbone_folder=backbone_folder)
    pixels, mask = scene(50)
    found, empty = model.predict(pixels), model.predict(scene(51, with_object=False)[0])
    assert found.present and ((found.map > 0.5) == mask).mean() > 0.85
    assert not empty.present and empty.map.max() < 0.2


@pytest.mark.parametrize(
    ("stage", "moved"),
    [(QUICK.stages[0], {"stream"}), (QUICK.stages[1], {"classifier"}), (JOINT, {"stream", "classifier"})],
)
def test_a_stage_moves_only_its_own_streams(scenes, tmp_path, stage, moved):
    before = tiny_model().state_dict()
    after = train(tiny_model(), scenes[1], tmp_path, replace(QUICK, stages=(stage,))).state_dict()
    assert {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])} == moved


@pytest.mark.parametrize(("optimiser", "killed_at"), [("adamw", 2), ("adamw", 7), ("adamw", 16), ("sgd", 16)])
def test_a_killed_run_resumes_to_the_same_weights(scenes, tmp_path, monkeypatch, optimiser, killed_at):
    recipe = replace(QUICK.then(JOINT), optimiser=optimiser)
    whole = train(tiny_model(), scenes[1], tmp_path / "whole", recipe)
    step, steps = training._Trainer._step, []

    def mortal_step(*args):
        steps.append(1)
        if len(steps) == killed_at:
            raise KeyboardInterrupt
        return step(*args)

    monkeypatch.setattr(training, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(training._Trainer, "_step", mortal_step)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_model(), scenes[1], tmp_path / "cut", recipe)
    with pytest.raises(ValueError, match="different photos"):
        train(tiny_model(), scenes[1][1:], tmp_path / "cut", recipe)
    resumed = train(tiny_model(), scenes[1], tmp_path / "cut", recipe)
    assert len(steps) == 4 + 8 + 8 + 1
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_frozen_backbone_sees_each_view_once(scenes, backbone_folder, tmp_path):
    passes = []

    def run(name):
        model = tiny_vit(backbone_folder)
        model.stream.encoder.register_forward_hook(lambda *_: passes.append(name))
        return train(model, scenes[1], tmp_path / name, QUICK.with_epochs([3, 1]), cache=tmp_path / "cache")

    first = run("cold")
    next((tmp_path / "cache").rglob("*.safetensors")).write_bytes(b"cut short")
    second = run("warm")
    assert (passes.count("cold"), passes.count("warm")) == (8 * 2 + 8, 1)
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
    assert first.stream.cache is None


def test_the_paper_recipe_is_section_5_3():
    recipe = anet.RECIPES["paper-joint"]
    assert (recipe.optimiser, recipe.batch_size, recipe.weight_decay, recipe.crop) == ("sgd", 2, 5e-4, False)
    assert [(s.epochs, s.stream_rate, s.classifier_rate) for s in recipe.stages] == [
        (10, 1e-4, 0),
        (3, 0, 1e-6),
        (10, 1e-4, 1e-6),
    ]
    assert anet.RECIPES["paper"].stages == recipe.stages[:2]


@given(st.lists(st.floats(0, 1), min_size=1, unique=True), st.floats(0.01, 1))
def test_the_threshold_reaches_the_recall_on_the_held_out_objects(presences, recall):
    threshold = training.threshold_for_recall(presences, recall)
    assert np.mean(np.array(presences) >= threshold) >= recall - 1e-8


@pytest.mark.parametrize(("recall", "count"), [(0.95, 19), (0.95, 30), (0.8, 4), (0.5, 100)])
def test_the_threshold_gives_its_recall_on_new_objects(recall, count):
    assert training.objects_needed(recall) <= count
    draws = np.random.default_rng(0).random((4000, count))
    # A new uniform presence reaches a threshold t with a chance of 1 - t.
    reached = 1 - np.mean([training.threshold_for_recall(draw, recall) for draw in draws])
    assert recall - 0.01 < reached < recall + 1 / (count + 1)


def test_the_checkpoint_carries_the_threshold_for_a_recall(scenes, tmp_path):
    samples = scenes[1]
    train(tiny_model(), samples[4:], tmp_path, validation=samples[:4], recall=0.6)
    assert (
        score_model(anet.load(tmp_path, stream=TinyStream()), samples[:4])["fair_objects"]["missed"] == 0.25
    )


def test_bad_data_is_refused_before_any_training(tmp_path):
    samples = write_scenes(tmp_path, count=2)
    with pytest.raises(ValueError, match="needs empty scenes"):
        train(tiny_model(), samples[:2], tmp_path / "out")
    with pytest.raises(ValueError, match="needs 19 validation photos with an object, but 1 are"):
        train(tiny_model(), samples[1:], tmp_path / "out", validation=samples[:1], recall=0.95)
    samples[0].mask.write_bytes(b"")
    samples[3].image.write_bytes(b"")
    with pytest.raises(ValueError, match=r"2 of the samples.*masks.*empty"):
        train(tiny_model(), samples, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_trained_model_is_never_overwritten(scenes, trained):
    with pytest.raises(ValueError, match="already holds a trained model"):
        train(tiny_model(), scenes[1], trained)


@pytest.mark.parametrize("start", ["init", "custom"])
def test_train_command(scenes, trained, backbone_folder, tmp_path, capsys, start):
    root = scenes[0]
    words = ["train", "--images", root / "images", "--masks", root / "masks", "--negatives", root / "empty"]
    words += ["-o", tmp_path, "--recipe", "paper-joint", "--epochs", 0.5, 0.5, 0.5, "--validation", 0.4]
    words += ["--recall", 0.5, "--backbone-folder", backbone_folder]
    words += ["--init", trained] if start == "init" else ["--stream", "anet_scenes:TinyStream"]
    assert main(list(map(str, words))) == 0
    printed = capsys.readouterr()
    assert "S-measure" in printed.out and "joint: 100%" in printed.err
    assert json.loads(read_tensors(tmp_path / CHECKPOINT_FILE)[1]["anet"])["threshold"] != 0.5


class TestCheckpoints:
    def test_leave_out_a_frozen_backbone(self, trained):
        assert not [name for name in read_tensors(trained / CHECKPOINT_FILE)[0] if "encoder" in name]

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"version": 3}, "reads format versions 1 and 2, got 3"),
            ({"classifier_width": 9}, "do not fit"),
            ({"preprocessing": "BGR"}, "preprocessing must be"),
            ({"stream": "custom"}, "stream="),
        ],
    )
    def test_that_do_not_fit_are_refused(self, trained, backbone_folder, tmp_path, change, message):
        weights, header = read_tensors(trained / CHECKPOINT_FILE)
        write_tensors(
            tmp_path / CHECKPOINT_FILE, weights, {"anet": json.dumps(json.loads(header["anet"]) | change)}
        )
        with pytest.raises(ValueError, match=message):
            anet.load(tmp_path, backbone_folder=backbone_folder)

    def test_take_a_stream_with_tied_weights(self, tmp_path):
        def tied():
            stream = TinyStream()
            stream.twin = stream.head
            return stream

        model = anet.ANet(tied())
        anet.save(model, tmp_path)
        torch.testing.assert_close(anet.load(tmp_path, stream=tied()).state_dict(), model.state_dict())

    def test_are_never_unpickled(self, tmp_path):
        torch.save({}, tmp_path / CHECKPOINT_FILE)
        with pytest.raises(ValueError, match="not a safetensors file"):
            anet.load(tmp_path)

    def test_with_a_damaged_byte_are_refused(self, trained, backbone_folder, tmp_path):
        content = bytearray((trained / CHECKPOINT_FILE).read_bytes())
        content[-400] ^= 1
        (tmp_path / CHECKPOINT_FILE).write_bytes(content)
        with pytest.raises(ValueError, match="is damaged"):
            anet.load(tmp_path, backbone_folder=backbone_folder)

    @pytest.mark.parametrize("engine", ["torch", "int8"])
    @pytest.mark.parametrize("damage", [b"\xff" * 8, np.random.default_rng(0).bytes(64)])
    def test_without_a_checksum_are_refused_for_wild_values(self, tmp_path, engine, damage):
        content = bytearray(checkpoint_file(None).read_bytes())
        content[-4000 : -4000 + len(damage)] = damage
        (tmp_path / CHECKPOINT_FILE).write_bytes(content)
        with pytest.raises(ValueError, match="is damaged"):
            anet.load_predictor(tmp_path, engine=engine)

    def test_name_the_repository_that_timm_names(self):
        for name in timm.list_pretrained():
            if repository := timm.get_pretrained_cfg(name).hf_hub_id:
                assert Backbone(name)._repository() == repository
            else:
                with pytest.raises(ValueError, match="--backbone-folder"):
                    Backbone(name).weights_file()

    def test_say_what_to_fetch_when_offline(self, trained, tmp_path, monkeypatch):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        with pytest.raises(
            OSError, match=r"Fetch https://huggingface.co/timm/test_vit\.r160_in1k/.*--backbone-folder"
        ):
            anet.load(trained)
