import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenes import BOX, PHOTO, TRUTH, compose, ellipse, iou

import pgmcore
from pgmcore import Config, infer

CONFIGS = [Config(), Config.paper()]
both_methods = pytest.mark.parametrize("config", CONFIGS, ids=["default", "paper"])


@both_methods
def test_a_box_gives_the_object(simd_level, config):
    result = infer(PHOTO, BOX, config=config)
    assert iou(result.mask, TRUTH) > 0.97
    assert result.score > 0.8
    assert not result.flags
    np.testing.assert_array_equal(result.probability > 0.5, result.mask)
    x0, y0, x1, y1 = result.window
    np.testing.assert_array_equal(result.window_mask, result.mask[y0:y1, x0:x1])


@pytest.mark.parametrize(
    "config",
    [
        Config.paper(solver="power"),
        Config.paper(solver="lbp", votes=1),
        Config.paper(solver="maxflow", votes=2),
        Config.paper(start="background"),
        Config.paper(bandwidth="adjacent", repulsion=False, auto_tune=False, refine_edges=True),
        Config.paper(multiscale=True),
        Config(votes=3, rounds=3),
        Config(multiscale=True),
    ],
)
def test_other_settings_find_it_too(config):
    assert iou(infer(PHOTO, BOX, config=config).mask, TRUTH) > 0.95


@both_methods
def test_the_bytes_do_not_depend_on_threads_or_on_earlier_calls(config):
    photo, box = compose(ellipse((700, 900), (450, 350), (330, 250))), (100, 80, 800, 620)
    first = infer(photo, box, config=config, threads=1)
    infer(PHOTO, config=config)
    for threads in (2, 5):
        again = infer(photo, box, config=config, threads=threads)
        assert again.probability.tobytes() == first.probability.tobytes()
        assert again.cutout().tobytes() == first.cutout().tobytes()
        assert again.score == first.score


SAME_PICTURE = {
    "fortran": np.asfortranarray,
    "reversed channels": lambda a: np.ascontiguousarray(a[..., ::-1])[..., ::-1],
    "reversed rows": lambda a: a[::-1].copy()[::-1],
    "every other column": lambda a: a.repeat(2, 1)[:, ::2],
    "planar": lambda a: np.ascontiguousarray(a.transpose(2, 0, 1)).transpose(1, 2, 0),
    "opaque": lambda a: np.dstack([a, np.full(a.shape[:2], 255, np.uint8)]),
    "16 bits": lambda a: a.astype(np.uint16) * 257,
    "big-endian": lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
    "12 bits in 16": lambda a: (a * (4095 / 255)).round().astype(np.uint16),
    "int64": lambda a: a.astype(np.int64),
    "int32, mirrored view": lambda a: a[:, ::-1].astype(np.int32)[:, ::-1],
    "float32": lambda a: a / np.float32(255),
    "float64 to 255": lambda a: a.astype(float),
    "float16": lambda a: a.astype(np.float16),
    "big-endian float16": lambda a: (a / 255).astype(">f2"),
    "long double": lambda a: a.astype(np.longdouble),
    "turned": lambda a: np.rot90(np.rot90(a, -1).copy()),
    "pillow": Image.fromarray,
}


@pytest.mark.parametrize("name", SAME_PICTURE)
def test_any_layout_or_depth_gives_the_same_result(simd_level, name):
    np.testing.assert_array_equal(
        infer(SAME_PICTURE[name](PHOTO), BOX).probability, infer(PHOTO, BOX).probability
    )


def test_grey_is_the_same_as_three_equal_channels():
    grey = PHOTO[..., 0]
    expected = infer(np.dstack([grey] * 3), BOX).mask
    assert iou(expected, TRUTH) > 0.97
    for image in (grey, grey[..., None], np.dstack([grey, np.full_like(grey, 255)])):
        np.testing.assert_array_equal(infer(image, BOX).mask, expected)


def test_a_thumbnail_gives_the_object(simd_level):
    truth = ellipse((36, 48), (24, 18), (13, 11))
    assert iou(infer(compose(truth), (10, 6, 39, 31)).mask, truth) > 0.95


def test_a_file_is_read_as_it_is_displayed(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(infer(tmp_path / "turned.png", BOX).mask, infer(PHOTO, BOX).mask)


def test_transparent_pixels_are_background_whatever_they_hide():
    rgba = np.dstack([PHOTO, np.full(TRUTH.shape, 255, np.uint8)])
    rgba[80:100, 100:140, 3] = 0
    result = infer(rgba, BOX)
    assert iou(result.mask, TRUTH & (rgba[..., 3] > 0)) > 0.95
    assert not result.mask[80:100, 100:140].any() and not result.cutout()[80:100, 100:140].any()
    rgba[80:100, 100:140, :3] = 7
    np.testing.assert_array_equal(infer(rgba, BOX).probability, result.probability)


def test_boxes_are_rounded_outward_and_clipped():
    for given_box, whole in [((52.9, 32.1, 187.2, 147.01), BOX), ((-30, 32, 188, 1e9), (0, 32, 188, 180))]:
        np.testing.assert_array_equal(
            infer(PHOTO, given_box).probability, infer(PHOTO, np.array(whole)).probability
        )


@both_methods
@pytest.mark.parametrize(
    ("image", "box", "flag"),
    [
        (PHOTO, (0, 0, 240, 180), "whole_image"),
        (PHOTO, (100, 100, 102, 102), "tiny_box"),
        (PHOTO, (0, 90, 240, 91), "tiny_box"),
        (np.full((50, 60, 3), 90, np.uint8), (10, 10, 40, 40), "flat_image"),
        (np.zeros((1, 1), np.uint8), (0, 0, 1, 1), "tiny_box"),
    ],
)
def test_poor_evidence_gives_a_mask_and_a_flag(config, image, box, flag):
    result = infer(image, box, config=config)
    assert flag in result.flags
    assert result.mask.sum() == result.mask[box[1] : box[3], box[0] : box[2]].sum() > 0


@both_methods
def test_a_box_at_the_border_or_around_everything_still_finds_the_object(config):
    assert iou(infer(PHOTO[:, 70:], (0, 32, 118, 148), config=config).mask, TRUTH[:, 70:]) > 0.95
    assert iou(infer(PHOTO, (0, 0, 240, 180), config=config).mask, TRUTH) > 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"box": (10, 10, 10, 50)}, "box .* is empty"),
        ({"box": (50, 10, 20, 50)}, "box .* is inverted"),
        ({"box": (240, 0, 300, 50)}, "box .* outside the 240 x 180 image"),
        ({"box": (0, 0, np.nan, 5)}, "box .* finite"),
        ({"box": (1, 2, 3)}, "box must be four numbers"),
        ({"box": "1234"}, "box must be four numbers"),
        ({"image": np.full((9, 9), np.nan)}, "image holds NaN"),
        *(({"image": np.array([[1, bad]], "f2")}, "image holds NaN") for bad in (np.nan, -np.nan, -np.inf)),
        ({"image": np.zeros((5, 40, 50))}, "image must have shape"),
        ({"image": np.zeros((0, 5, 3))}, "image must have shape"),
        ({"image": np.zeros((9, 9), complex)}, "image must hold"),
        ({"value_range": (9, 9)}, "value_range must be finite, with low below high"),
        ({"image": np.broadcast_to(np.uint8(0), (30_000, 30_000))}, "image has more than"),
        ({"foreground": TRUTH.T}, "foreground must have the image's shape"),
        ({"background": TRUTH / 2}, "background must be boolean"),
        ({"foreground": TRUTH, "background": TRUTH}, "both mark .* x=120, y=38"),
        ({"prior": TRUTH * 9.0}, "prior must hold probabilities"),
        ({"prior": np.full((4, 4), np.nan)}, "prior must hold probabilities"),
        ({"prior": TRUTH.T}, "prior .* axes swapped"),
        ({"threads": 0}, "threads"),
        ({"device": "tpu"}, "device"),
        ({"config": "paper"}, "config"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        infer(**{"image": PHOTO, **arguments})


@pytest.mark.parametrize(
    "setting", [{"votes": 0}, {"rounds": 1.5}, {"tol": np.nan}, {"solver": "x"}, {"start": "x"}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Config(**setting)


def test_lazy_arrays_outlive_the_image_and_pickling():
    expected, photo = infer(PHOTO, BOX), PHOTO.copy()
    result = infer(photo, BOX)
    photo[:] = 0
    for copy in (pickle.loads(pickle.dumps(result)), result):
        np.testing.assert_array_equal(copy.alpha, expected.alpha)
        np.testing.assert_array_equal(copy.probability, expected.probability)
        np.testing.assert_array_equal(copy.cutout(), expected.cutout())
    assert pickle.loads(pickle.dumps(Config.paper())) == Config.paper()


@given(
    st.integers(0, 2**32 - 1), st.sampled_from([Config(), Config.paper(votes=2, rounds=3), Config(rounds=2)])
)
def test_any_image_and_prompt_give_a_sound_result(seed, config):
    rng = np.random.default_rng(seed)
    height, width = np.exp(rng.uniform(0, 6, 2)).astype(int)
    image = (rng.random((height, width, rng.integers(1, 5))) * rng.choice([0, 3, 255])).astype(
        rng.choice(["u1", "u2", "f2", "f4", "f8"])
    )
    labels = rng.choice(
        3, (height, width), p=[[0.98, 0.01, 0.01], [0, 0.5, 0.5], [0.5, 0, 0.5], [0, 1, 0]][seed % 4]
    )
    x, y = rng.integers(width), rng.integers(height)
    prompts = {
        "box": (x, y, x + rng.uniform(0.1, width), y + rng.uniform(0.1, height)),
        "foreground": labels == 1,
        "background": labels == 2,
        "prior": rng.random((rng.integers(1, 30),) * 2) * rng.choice([0.4, 1]),
    }
    chosen = {name: prompt for name, prompt in prompts.items() if rng.random() < 0.5}
    result = infer(image, **chosen, config=config)
    assert result.mask.any() != ("empty" in result.flags)
    assert 0 <= result.score <= 1
    for values in (result.probability, result.alpha):
        assert values.shape == (height, width) and values.min() >= 0 and values.max() <= 1
    assert result.mask[chosen.get("foreground", False)].all()
    assert not result.mask[chosen.get("background", False)].any()
    cutout = result.cutout()
    assert abs(cutout[..., 3] / 255 - result.alpha).max() < 0.003
    assert not cutout[cutout[..., 3] == 0].any()


def test_importing_loads_no_heavy_library():
    code = "import pgmcore, sys; print(*{'PIL', 'scipy', 'torch', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.gpu
@both_methods
def test_the_gpu_gives_the_cpu_mask(gpu, config):
    results = pgmcore.infer_batch([PHOTO] * 3, [BOX, None, (0, 0, 240, 180)], config=config, device="cuda")
    for result, box in zip(results, [BOX, None, (0, 0, 240, 180)], strict=True):
        assert iou(result.mask, infer(PHOTO, box, config=config).mask) > 0.995
