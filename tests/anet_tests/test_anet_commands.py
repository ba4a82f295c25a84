import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from anet_scenes import put, scene, table
from PIL import Image
from write_release_survey import WORDS, write_photos

import anet
from anet.cli import COMMANDS, main
from anet.model.network import Output
from anet.serving.runtime import OnnxModel
from pgmcore.jobs.photos.history import read_history


def imports_torch(*commands):
    """Run these commands in one new process."""
    code = f"""
import sys, anet.cli
for words in {[list(map(str, words)) for words in commands]}:
    try:
        sys.exit(anet.cli.main(words))
    except SystemExit as stop:
        assert stop.code == 0
print("torch" in sys.modules)"""
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()[-1] != "False"


class TestPredict:
    def test_ranks_a_tree_and_records_a_corrupt_file_as_failed(self, predict, tmp_path):
        source, output = tmp_path / "in", tmp_path / "out"
        put(source / "a/1.jpg", scene(60, with_object=False)[0])
        whole = put(source / "b/1.JPG", scene(61, shape=(50, 70))[0])
        (source / "0.jpg").write_bytes(whole.read_bytes()[:700])
        assert predict(source, output, "--overlays") == 1
        rows = table(output)
        assert [(r["image"], r["status"]) for r in rows] == [
            ("b/1.JPG", "present"),
            ("a/1.jpg", "empty"),
            ("0.jpg", "failed"),
        ]
        assert rows[2]["presence"] == "" and "0.jpg" in rows[2]["error"]
        found, empty = (np.asarray(Image.open(output / row["map"])) for row in rows[:2])
        assert found.shape == (50, 70) and found.max() > 200
        assert empty.max() < 50, "a faint map must not be stretched"
        assert Image.open(output / "overlays/b/1.jpg").size == (70, 50)

    def test_resumes_with_only_what_is_missing_or_changed(self, predict, predicted, tmp_path):
        paths = [put(tmp_path / f"{n}.png", scene(n, shape=(20 + n, 20))[0]) for n in range(5)]
        output = tmp_path / "results"
        predict(tmp_path, output)
        before = table(output)
        journal = output / "journal.jsonl"
        journal.write_bytes(journal.read_bytes()[:-20])
        (output / "maps/0.png").unlink()
        os.utime(paths[2], (1, 1))
        predicted.clear()
        assert predict(tmp_path, output) == 0
        assert predicted == [(20, 20), (22, 20), (24, 20)]
        assert table(output) == before

    def test_does_not_mix_the_results_of_two_settings(self, predict, tmp_path, capsys):
        first, second = (put(tmp_path / folder / "x.png", scene(0)[0]) for folder in "ab")
        assert predict(first, tmp_path / "out") == 0
        assert predict(second, tmp_path / "out") == 1
        assert "different source" in capsys.readouterr().err
        assert predict(second, tmp_path / "out", "--restart") == 0

    def test_a_restart_leaves_none_of_the_earlier_files(self, predict, tmp_path):
        put(tmp_path / "a/deep/1.png", scene(0)[0])
        put(tmp_path / "b/2.png", scene(1)[0])
        predict(tmp_path / "a", tmp_path / "out", "--overlays")
        mine = put(tmp_path / "out/maps/mine.png", scene(2)[0])
        assert predict(tmp_path / "b", tmp_path / "out", "--restart") == 0
        assert sorted((tmp_path / "out").glob("*/*")) == [tmp_path / "out/maps/2.png", mine]

    def test_resumes_by_the_engine_that_ran(self, predict, tmp_path, capsys, monkeypatch):
        photo = put(tmp_path / "x.png", scene(0)[0])
        monkeypatch.setattr("anet.serving.engines.chooses_cpu", lambda device: False)
        assert predict(photo, tmp_path / "out", "--engine", "auto") == predict(photo, tmp_path / "out") == 0
        assert read_history(tmp_path / "out").settings["engine"] == "torch"

    def test_a_new_threshold_redoes_no_photo(self, predict, predicted, tmp_path):
        put(tmp_path / "in/x.png", scene(61)[0])
        overlay = tmp_path / "out/overlays/x.jpg"
        predict(tmp_path / "in", tmp_path / "out", "--overlays")
        first, tinted = table(tmp_path / "out"), overlay.read_bytes()
        predicted.clear()
        assert predict(tmp_path / "in", tmp_path / "out", "--threshold", "1") == 0
        (row,) = table(tmp_path / "out")
        assert (first[0]["status"], row["status"], float(row["area"])) == ("present", "empty", 0)
        assert overlay.read_bytes() != tinted
        predict(tmp_path / "in", tmp_path / "out")
        assert (table(tmp_path / "out"), overlay.read_bytes(), predicted) == (first, tinted, [])

    def test_writes_boxes_as_megadetector_does(self, predict, tmp_path):
        pixels, mask = scene(61, shape=(50, 70))
        put(tmp_path / "in/a/found.png", pixels)
        put(tmp_path / "in/empty.png", scene(60, with_object=False)[0])
        (tmp_path / "in/torn.png").write_bytes(b"")
        predict(tmp_path / "in", tmp_path / "out")
        content = json.loads((tmp_path / "out/detections.json").read_text())
        found, empty, torn = content["images"]
        assert empty == {"file": "empty.png", "detections": []}
        assert torn["detections"] is None and "torn.png" in torn["failure"]
        (detection,) = found["detections"]
        rows, columns = np.nonzero(mask)
        assert detection["bbox"] == pytest.approx([columns.min() / 70, rows.min() / 50, 0.5, 0.5], abs=0.1)
        assert (found["file"], content["detection_categories"][detection["category"]]) == (
            "a/found.png",
            "animal",
        )

    def test_finishes_a_run_that_0_2_left(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        shutil.unpack_archive(Path(__file__).with_name("release_0_2.zip"), "made")
        write_photos(tmp_path / "in")
        journal = Path("made/out/journal.jsonl")
        header, *records = journal.read_text().splitlines()
        journal.write_text(
            "\n".join([json.dumps(json.loads(header) | {"source": str(tmp_path / "in")}), *records])
        )
        assert len(records) == 2 and Path("made/out/maps/2.png").exists()
        # The row of a photo that has gone since is kept.
        Path("in/0.png").unlink()
        kept = [row for row in table(Path("made/out")) if row["image"] == "0.png"]
        assert main([*WORDS, "-o", "made/out"]) == main([*WORDS, "-o", "fresh"]) == 0
        rows = sorted(table(Path("made/out")), key=lambda row: row["image"])
        assert rows[0]["presence"] == kept[0]["presence"] and Path("made/out", rows[0]["map"]).exists()
        assert rows[1:] == sorted(table(Path("fresh")), key=lambda row: row["image"])

    def test_namesakes_get_their_own_maps(self, predict, tmp_path):
        for n, name in enumerate(["x.jpg", "x.png", "x.jpg.bmp"]):
            put(tmp_path / "in" / name, scene(0, shape=(20 + n, 20))[0])
            predict(tmp_path / "in" / name, tmp_path / "out")
        heights = {
            row["image"]: Image.open(tmp_path / "out" / row["map"]).height for row in table(tmp_path / "out")
        }
        assert heights == {"x.jpg": 20, "x.png": 21, "x.jpg.bmp": 22}

    def test_never_writes_over_the_users_pictures(self, predict, tmp_path):
        photo = put(tmp_path / "maps/x.png", scene(0)[0])
        other, before = put(tmp_path / "x.png", scene(1)[0]), photo.read_bytes()
        assert [predict(source, tmp_path, "--restart") for source in (photo, other, tmp_path)] == [1, 1, 1]
        assert photo.read_bytes() == before

    def test_a_name_is_never_a_spreadsheet_formula(self, predict, tmp_path):
        predict(put(tmp_path / "=1+1,é.png", scene(0)[0]), tmp_path / "out")
        assert table(tmp_path / "out")[0]["image"] == "./=1+1,é.png"

    def test_maps_follow_the_displayed_orientation(self, predict, tmp_path):
        exif = Image.Exif()
        exif[0x0112] = 6
        Image.fromarray(scene(0)[0]).save(tmp_path / "x.jpg", exif=exif)
        predict(tmp_path / "x.jpg", tmp_path / "out")
        assert Image.open(tmp_path / "out/maps/x.png").size == (40, 48)


class TestEval:
    @pytest.fixture
    def evaluate(self, capsys):
        def run(*words):
            capsys.readouterr()
            assert main(["eval", "--json", "-q", *map(str, words)]) == 0
            return json.loads(capsys.readouterr().out)

        return run

    def test_a_model_and_its_saved_maps_score_the_same(
        self, evaluate, predict, scenes, model_options, tmp_path
    ):
        root = scenes[0]
        predict(root, tmp_path)
        by_model = evaluate(
            "--images",
            root / "images",
            "--masks",
            root / "masks",
            "--negatives",
            root / "empty",
            "--engine",
            "torch",
            *model_options,
        )
        by_maps = evaluate(
            "--maps",
            tmp_path / "maps/images",
            "--masks",
            root / "masks",
            "--negatives",
            tmp_path / "maps/empty",
        )
        assert by_maps == by_model and by_model["fair_objects"]["iou_fixed"] > 0.7

    def test_every_way_to_save_a_mask_scores_the_same(self, evaluate, tmp_path):
        pixels, mask = scene(0)
        put(tmp_path / "maps/x.png", pixels[..., 0])
        ones = mask.astype(np.uint8)
        for name, values in {"ones": ones, "full": ones * 255, "rgb": np.dstack([ones * 255] * 3)}.items():
            put(tmp_path / name / "x.png", values)
        palette = Image.fromarray(ones)
        palette.putpalette([0, 0, 0, 128, 0, 0])
        palette.save(put(tmp_path / "palette/x.png", ones))
        first, *others = (
            evaluate("--maps", tmp_path / "maps", "--masks", tmp_path / name)
            for name in ("ones", "full", "rgb", "palette")
        )
        assert others == [first] * 3 and first["fair_objects"]["iou_fixed"] == 1

    def test_a_missing_map_cannot_improve_the_score(self, scenes, tmp_path, capsys):
        put(tmp_path / "camera0/0.png", scene(0)[1])
        assert main(["eval", "--maps", str(tmp_path), "--masks", str(scenes[0] / "masks")]) == 1
        assert "7 masks have no map" in capsys.readouterr().err


class TestOnnx:
    def test_the_exported_file_equals_torch_at_any_batch_size(
        self, trained, backbone_folder, model_options, tmp_path
    ):
        assert main(["export", "-o", str(tmp_path / "m.onnx"), *model_options]) == 0
        model, images = anet.load(trained, backbone_folder=backbone_folder), torch.rand(3, 3, 32, 32)
        # float32 sums in another order.
        found = OnnxModel(tmp_path / "m.onnx").outputs(Output._fields, images.numpy())
        torch.testing.assert_close(Output(*map(torch.tensor, found)), model(images), rtol=1e-4, atol=1e-4)
        assert anet.load_predictor(tmp_path / "m.onnx").config == model.config
        assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()

    def test_the_cpu_default_is_int8_and_is_converted_once(
        self, trained, backbone_folder, tmp_path, monkeypatch, caplog
    ):
        monkeypatch.setenv("PGMCORE_CACHE", str(tmp_path))
        fast, _ = (
            anet.load_predictor(trained, backbone_folder=backbone_folder, device="cpu") for _ in range(2)
        )
        assert b"MatMulInteger" in fast.graph.graph and caplog.text.count("converting") == 1
        pixels = scene(70)[0]
        exact = anet.load(trained, backbone_folder=backbone_folder).predict(pixels)
        assert np.abs(fast.predict(pixels).map - exact.map).mean() < 0.01

        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(fast)).predict(pixels).map, fast.predict(pixels).map
        )
        words = ["predict", put(tmp_path / "x.png", pixels), "-o", tmp_path / "out", "--device", "cpu"]
        assert not imports_torch([*words, "--model", trained, "--backbone-folder", backbone_folder])


def test_help_and_scoring_maps_do_without_torch(scenes, tmp_path):
    masks = put(tmp_path / "masks/x.png", scene(0)[1]).parent
    maps = put(tmp_path / "maps/x.png", scene(1)[1]).parent
    assert not imports_torch(
        *([name, "--help"] for name in COMMANDS), ["eval", "--maps", maps, "--masks", masks]
    )


def test_onnx_runtimes_telemetry_is_off_before_it_loads(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    code = "import anet, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 False\n"


def test_an_unusable_device_is_a_one_line_error(predict, scenes, tmp_path, capsys):
    assert predict(scenes[0], tmp_path, "--device", "cuda:99") == 1
    assert capsys.readouterr().err.startswith("anet: error: device cuda:99 cannot be used")
