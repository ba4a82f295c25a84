import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask
from scipy import ndimage

from pgmcore.files.images import read_mask
from pgmcore.formats.masks import MaskWindow, Polygons
from pgmcore.formats.outlines import trace_outlines, trace_parts
from pgmcore.formats.polygons import coco_polygons, join_polygons, yolo_polygon
from pgmcore.formats.rle import decode_rle, encode_rle

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12), fill=st.nothing())


def drawn(polygons, shape):
    parts = coco_mask.frPyObjects([polygon.ravel().tolist() for polygon in polygons], *shape)
    return coco_mask.decode(coco_mask.merge(parts)).astype(bool)


def reference_rle(mask):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return rle | {"counts": rle["counts"].decode()}


@settings(max_examples=150)
@given(masks, st.lists(st.sampled_from([0, 0, 1, 700]), min_size=4, max_size=4))
def test_rle_of_a_window_is_what_pycocotools_writes(window, margins):
    top, bottom, left, right = margins
    whole = np.pad(window, ((top, bottom), (left, right)))
    assert encode_rle(window, left, top, whole.shape[1], whole.shape[0]) == reference_rle(whole)
    decoded = MaskWindow(*decode_rle(reference_rle(whole)))
    np.testing.assert_array_equal(decoded.full(whole.shape[::-1]), whole)


@settings(max_examples=150)
@given(masks.filter(np.any))
def test_polygons_enclose_exactly_the_mask(mask):
    np.testing.assert_array_equal(drawn(trace_parts(mask), mask.shape), mask)
    outlines = [drawn([outline], mask.shape) for outline in trace_outlines(mask)]
    np.testing.assert_array_equal(np.logical_xor.reduce(outlines), mask)


@given(masks.filter(np.any))
def test_bridges_between_parts_enclose_nothing(mask):
    np.testing.assert_array_equal(drawn([join_polygons(trace_parts(mask))], mask.shape), mask)


def painted(polygon, shape):
    return cv2.fillPoly(np.zeros(shape, np.uint8), [polygon.astype(np.int32)], 1).astype(bool)


@settings(max_examples=150)
@given(masks.filter(np.any))
def test_an_exact_yolo_polygon_paints_exactly_its_part(mask):
    part = ndimage.label(mask)[0] == 1
    polygon = yolo_polygon(part, 0)
    assert len(polygon) >= 3 and (polygon.round() == np.floor(polygon)).all()
    np.testing.assert_array_equal(painted(polygon, part.shape), part)
    stored = Polygons.of([(polygon / part.shape[::-1]).ravel()], normalised=True)
    np.testing.assert_array_equal(stored.draw(part.shape[::-1]).full(part.shape[::-1]), part)


@given(masks.filter(np.any))
def test_specks_and_thin_lines_survive_simplifying(mask):
    np.testing.assert_array_equal(drawn(coco_polygons(mask), mask.shape), mask)
    assert painted(yolo_polygon(mask), mask.shape)[mask].all()


@pytest.mark.parametrize("tolerance", [1, 1.5, 4])
@pytest.mark.parametrize("seed", range(3))
def test_simplified_polygons_stay_near_the_edge_and_keep_the_area(seed, tolerance):
    labels = ndimage.label(
        ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(300, 300)), 14) > -0.01
    )[0]
    mask = np.pad(labels == np.bincount(labels.ravel())[1:].argmax() + 1, 1)
    from_edge = np.maximum(*(ndimage.distance_transform_edt(side) for side in (mask, ~mask)))
    parts, line = coco_polygons(mask, tolerance), yolo_polygon(mask, tolerance)
    assert max(len(parts[0]), len(line)) < len(trace_parts(mask)[0]) / 5
    for found in (drawn(parts, mask.shape), painted(line, mask.shape)):
        assert from_edge[found != mask].max() <= tolerance + 1
        assert abs(found.sum() / mask.sum() - 1) < 0.01


def test_an_island_in_a_hole_is_a_part_and_the_hole_is_not():
    rings = np.pad(np.pad(np.ones((2, 2), bool), 2), 2, constant_values=True)
    frame, island = trace_parts(rings)
    assert sorted(map(tuple, island)) == [(4, 4), (4, 6), (6, 4), (6, 6)]
    assert drawn([frame], rings.shape).sum() == 100 - 36


def test_real_masks_round_trip(shared_data):
    with_holes = 0
    for path in sorted((shared_data / "coco100" / "masks").iterdir()):
        mask, _ = read_mask(path)
        rle = encode_rle(mask, 0, 0, mask.shape[1], mask.shape[0])
        parts = trace_parts(mask)
        assert np.array_equal(coco_mask.decode(rle), mask)
        assert np.array_equal(drawn(parts, mask.shape), mask)
        assert np.array_equal(drawn([join_polygons(parts)], mask.shape), mask)
        with_holes += ndimage.label(~mask)[1] > 1
    assert with_holes
