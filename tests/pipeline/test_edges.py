"""Full-size edges, the matte and the cut-out."""

import numpy as np
from scenes import BOX, TRUTH, compose, ellipse, iou, texture
from scipy import ndimage

from pgmcore import Config, infer


def test_a_large_photo_gets_its_edge_to_the_pixel(simd_level):
    truth, box = ellipse((1100, 1500), (750, 550), (560, 420)), (160, 100, 1340, 1000)
    photo = compose(truth)
    wrong = infer(photo, box).mask != truth
    unrefined = infer(photo, box, config=Config(refine_edges=False)).mask != truth
    outline = (truth & ~ndimage.binary_erosion(truth)).sum()
    assert wrong.sum() < 0.5 * outline < unrefined.sum()


def test_holes_and_thin_parts_are_kept():
    hole, spoke = ellipse(radii=(20, 18)), np.zeros_like(TRUTH)
    spoke[88:92, 170:225] = True
    truth = TRUTH & ~hole | spoke
    mask = infer(compose(truth), (52, 32, 230, 148)).mask
    assert iou(mask, truth) > 0.95
    assert mask[hole].mean() < 0.1 and mask[spoke & ~TRUTH].mean() > 0.8


def test_alpha_follows_a_soft_edge_and_a_hard_one(simd_level):
    soft = ndimage.gaussian_filter(TRUTH.astype(float), 2)
    result = infer(compose(soft), BOX)
    assert abs(result.alpha - soft).sum() < 0.5 * abs(result.mask - soft).sum()
    outline = (TRUTH & ~ndimage.binary_erosion(TRUTH)).sum()
    assert abs(infer(compose(TRUTH), BOX).alpha - TRUTH).sum() < 0.3 * outline


def test_the_cutout_has_no_fringe_and_hides_nothing():
    photo = compose(ndimage.gaussian_filter(TRUTH.astype(float), 2))
    cutout = infer(photo, BOX).cutout()
    colours, alpha, own = cutout[..., :3], cutout[..., 3], texture(TRUTH.shape, (210, 70, 40), 1)
    soft = (alpha > 0) & (alpha < 255)
    assert soft.sum() > 1000
    assert abs(colours - own)[soft].mean() < 0.2 * abs(photo - own)[soft].mean()
    assert not colours[alpha == 0].any()
    np.testing.assert_array_equal(colours[alpha == 255], photo[alpha == 255])
