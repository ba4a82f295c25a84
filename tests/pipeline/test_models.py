"""The model is a replaceable stage: a predictor in Python, with a grid of its own, plugs into the core."""

import pickle
import threading

import cv2
import numpy as np
import pytest
from scenes import BOX, PHOTO, TRUTH, iou
from training.cutout.export import export
from training.cutout.networks import perceptron

from pgmcore import Config, Session, _core, infer, infer_batch
from pgmcore.engine import Engine
from pgmcore.models import Model, load

WEIGHTS = load("fast").weights
GRID = 100


class Redness:
    """Finds the scenes' red object, at a size that does not divide the grid."""

    def __init__(self, reads_marks=False, channels=16):
        self.reads_marks, self.channels = reads_marks, channels
        self.colours, self.planes, self.threads = [], [], set()

    def encode(self, colours):
        self.colours.append(colours)
        return [{"redness": item[..., 0] - item[..., 2]} for item in colours]

    def predict(self, encodings, planes):
        self.planes.append(planes)
        self.threads.add(threading.get_ident())
        logits = np.stack([encoding["redness"] for encoding in encodings]) / 20
        output = np.zeros((len(planes), 33, 50, self.channels), np.float32)
        output[..., 0] = (logits - 8 * planes[..., 2].max((1, 2), keepdims=True) * (logits < 7))[:, 1::3, ::2]
        return output


def stand_in(predictor):
    return Model(WEIGHTS, predictor, GRID)


def calls(predictor):
    return len(predictor.colours), len(predictor.planes)


def test_the_mask_follows_a_stand_in_predictor():
    predictor = Redness()
    model = stand_in(predictor)
    assert iou(infer(PHOTO, BOX, model=model).mask, TRUTH) > 0.97
    assert [predictor.colours[0].shape, predictor.planes[0].shape] == [(1, GRID, GRID, 3), (1, GRID, GRID, 4)]
    assert iou(infer(PHOTO, model=model).mask, TRUTH) > 0.97
    # With red and blue swapped, it takes the surroundings for the object, which the shipped model does not.
    swapped, whole = PHOTO[..., ::-1], (0, 0, 240, 180)
    assert iou(infer_batch([swapped], [whole], model=model)[0].mask, ~TRUTH) > 0.9
    assert iou(infer(swapped, whole).mask, TRUTH) > 0.9


@pytest.mark.parametrize("embedding", [1, 6, 40])
def test_the_embedding_may_have_any_width(embedding):
    # The unary network's first layer gets zero weights for an embedding of that width.
    steps, lengths = WEIGHTS["unary.steps"].copy(), WEIGHTS["unary.lengths"].copy()
    first = next(step for step in steps if step[3])
    inputs, outputs = first[3:5]
    rows, rest = np.split(WEIGHTS["unary.weights"], [inputs * outputs])
    rows = rows.reshape(outputs, inputs)
    rows = np.hstack([rows[:, :1], np.zeros((outputs, embedding), rows.dtype), rows[:, 16:]])
    first[3] = lengths[:outputs] = 1 + embedding + _core.NODE_FEATURES
    changed = {"unary.steps": steps, "unary.lengths": lengths, "unary.weights": np.append(rows, rest)}
    changed |= export({"score": perceptron(_core.score_feature_count(embedding), 1)})
    model = Model(WEIGHTS | changed, Redness(channels=1 + embedding), GRID, embedding)
    click = np.zeros_like(TRUTH)
    click[90, 120] = True
    for prompt in ({"box": BOX}, {"foreground": click}):
        expected = infer(PHOTO, model=stand_in(Redness()), **prompt)
        np.testing.assert_allclose(
            infer(PHOTO, model=model, **prompt).probability, expected.probability, atol=0.02
        )
    with pytest.raises(ValueError, match=f"unary network takes 40 features, but .* {25 + embedding}"):
        Model(WEIGHTS, Redness(), GRID, embedding)


@pytest.mark.parametrize("reads_marks", [False, True])
def test_a_stroke_repeats_only_what_depends_on_it(reads_marks):
    predictor = Redness(reads_marks)
    session = Session(PHOTO, model=stand_in(predictor), threads=1)
    session.set_box(BOX)
    before = session.result
    assert before.mask.any() and calls(predictor) == (1, 1)
    _core.take_stage_seconds()
    session.add_stroke((70, 90), foreground=False, radius=0)
    mended = session.result
    assert calls(predictor) == (1, 1 + reads_marks)
    seconds = _core.take_stage_seconds()
    assert seconds["solver"] and not seconds["pixels"] + seconds["superpixels"] + seconds["gaussians"]
    assert not mended.mask[90, 70]
    if reads_marks:
        shown = cv2.resize(np.float32(before.window_mask), (GRID, GRID), interpolation=cv2.INTER_AREA)
        assert abs(predictor.planes[1][0, ..., 3] - (2 * shown - 1)).mean() < 0.02


def test_a_window_is_encoded_once_whatever_its_box():
    predictor = Redness()
    session = Session(PHOTO, model=stand_in(predictor))
    for box in [(2, 2, 238, 178), (5, 5, 235, 175)]:
        session.set_box(box)
        assert session.result.window == (0, 0, 240, 180)
    assert calls(predictor) == (1, 2)


def test_a_cache_of_another_model_or_other_settings_is_dropped():
    cache = Engine(None, 1, "cpu", stand_in(Redness())).run([_core.Request(PHOTO, 255, BOX)])[0].cache
    for config in (Config(), Config(votes=3), Config.paper(votes=1)):
        cut = Engine(config, 1, "cpu").run([_core.Request(PHOTO, 255, BOX, cache=cache)])[0]
        np.testing.assert_array_equal(cut.result.probability, infer(PHOTO, BOX, config=config).probability)
        cache = cut.cache


def test_jobs_in_step_reach_the_predictor_as_one_batch_on_the_calling_thread():
    predictor, boxes = Redness(), [BOX, (0, 0, 120, 180), (100, 60, 200, 150)]
    model = stand_in(predictor)
    cuts = Engine(None, 3, "cpu", model).run([_core.Request(PHOTO, 255, box) for box in boxes])
    assert [len(batch) for batch in predictor.colours + predictor.planes] == [3, 3]
    assert predictor.threads == {threading.get_ident()}
    for cut, box in zip(cuts, boxes, strict=True):
        np.testing.assert_array_equal(cut.result.probability, infer(PHOTO, box, model=model).probability)


def test_the_prompt_planes():
    rng = np.random.default_rng(0)
    image = rng.integers(256, size=(200, 300, 3), dtype=np.uint8)
    marks, prior = np.zeros((200, 300), np.int8), rng.random((200, 300), np.float32)
    marks[51, 100], marks[10, 30:36] = 1, -1
    request = _core.Request(image, 255, (31, 21, 150, 100), marks, prior=prior, frame_box=(0, 0, 300, 200))
    in_box = np.zeros((200, 300))
    in_box[21:100, 31:150] = 1
    cells = np.stack([in_box, marks > 0, marks < 0, 2 * prior - 1], -1).reshape(GRID, 2, GRID, 3, 4)
    expected = np.where([True, False, False, True], cells.mean((1, 3)), cells.max((1, 3)))
    for reads_marks in (True, False):
        predictor = Redness(reads_marks)
        taps = Engine(None, 1, "cpu", stand_in(predictor)).run([request], taps=True)[0].taps
        np.testing.assert_allclose(predictor.planes[0][0], expected * [1, *[reads_marks] * 3], atol=1e-5)
        np.testing.assert_array_equal(taps["prompt_planes"], predictor.planes[0][0])
        np.testing.assert_array_equal(taps["colours"], predictor.colours[0][0])
    colours, planes, window = _core.predictor_inputs(request, GRID)
    np.testing.assert_array_equal(colours, taps["colours"])
    np.testing.assert_allclose(planes, expected, atol=1e-5)
    assert window == (0, 0, 300, 200)
    assert not _core.predictor_inputs(_core.Request(image, 255), GRID)[1].any()


def test_a_small_prior_is_interpolated():
    request = _core.Request(PHOTO, 255, prior=np.float32([[0, 1]]), frame_box=(0, 0, 240, 180))
    expected = np.interp(np.arange(GRID) + 0.5, [25, 75], [-1, 1])
    np.testing.assert_allclose(_core.predictor_inputs(request, GRID)[1][..., 3], [expected] * GRID, atol=1e-5)


@pytest.mark.parametrize("box", [None, (52, 32, 120, 148), (0, 0, 5, 5)])
def test_the_frame_may_be_named_apart_from_the_box(box):
    frame_box = (40, 20, 200, 160)
    cut = Engine(None, 1, "cpu").run([_core.Request(PHOTO, 255, box, frame_box=frame_box)], taps=True)[0]
    x0, y0, x1, y1 = box or frame_box
    expected = np.zeros_like(TRUTH)
    expected[y0:y1, x0:x1] = TRUTH[y0:y1, x0:x1]
    assert tuple(cut.taps["frame_box"]) == frame_box and cut.result.window == (21, 3, 219, 177)
    assert (cut.result.mask != expected).sum() <= 0.05 * expected.sum()


def fail(*_):
    raise KeyError("broken")


@pytest.mark.parametrize(
    ("step", "function", "kind", "message"),
    [
        ("encode", fail, KeyError, "broken"),
        ("predict", fail, KeyError, "broken"),
        ("encode", lambda _: None, TypeError, "must return a sequence"),
        ("encode", lambda _: [], ValueError, "each of the 1 items, got 0"),
        ("predict", lambda *_: "text", TypeError, "array of floats"),
        ("predict", lambda *_: None, ValueError, "must return shape"),
        ("predict", lambda *_: np.zeros((1, 9, 9, 4)), ValueError, r"\(1, h, w, 16\) .* got \(1, 9, 9, 4\)"),
        ("predict", lambda *_: np.zeros((2, 9, 9, 16)), ValueError, "must return shape"),
        ("predict", lambda *_: np.zeros((1, 0, 9, 16)), ValueError, "must return shape"),
        ("predict", lambda *_: np.full((1, 9, 9, 16), np.nan), ValueError, "NaN"),
    ],
)
def test_a_faulty_predictor_raises_and_the_session_goes_on(step, function, kind, message):
    predictor = Redness()
    session = Session(PHOTO, model=stand_in(predictor), threads=2)
    session.set_box(BOX)
    setattr(predictor, step, function)
    with pytest.raises(kind, match=message):
        _ = session.result
    delattr(predictor, step)
    assert iou(session.result.mask, TRUTH) > 0.97


def test_a_result_mattes_with_its_own_model_and_pickles():
    silent = {
        f"{name}_matte.{part}": 0 * WEIGHTS[f"{name}_matte.{part}"]
        for name in ("first", "second")
        for part in ("scales", "biases")
    }
    hard, soft = infer(PHOTO, BOX, model=Model(WEIGHTS | silent, Redness(), GRID)), infer(PHOTO, BOX)
    hard_copy, soft_copy = pickle.loads(pickle.dumps((hard, soft)))
    np.testing.assert_array_equal(hard_copy.alpha, hard.mask)
    np.testing.assert_array_equal(soft_copy.alpha, soft.alpha)
    assert (soft.alpha != soft.mask).any()
    assert len(pickle.dumps(load("fast"))) < 100 and pickle.loads(pickle.dumps(load("fast"))) is load("fast")


def test_a_wrong_model_is_named():
    with pytest.raises(ValueError, match=r"model must be one of 'fast'.*, got 'fastest'"):
        infer(PHOTO, model="fastest")
    with pytest.raises(TypeError, match="model must be a name or"):
        Session(PHOTO, model=None)
    with pytest.raises(ValueError, match="no network named score"):
        Model({key: array for key, array in WEIGHTS.items() if not key.startswith("score")})
