import numpy as np
import pytest
from PIL import Image
from scenes import compose, ellipse, iou

from pgmcore import Config
from pgmcore.automatic import LocationPrior
from pgmcore.paper.gist import gist

LEFT, RIGHT = (ellipse(centre=(x, 90), radii=(45, 55)) for x in (65, 175))


@pytest.fixture(scope="module")
def prior():
    return LocationPrior.fit([compose(LEFT), compose(RIGHT)], [LEFT, RIGHT])


@pytest.mark.parametrize(("scale", "orientation"), [(1, 0), (2, 4), (1, 2)])
def test_gist_peaks_at_the_scale_orientation_and_place_of_a_grating(scale, orientation):
    ys, xs = np.indices((96, 96))
    phase = (
        2
        * np.pi
        * 0.3
        / 1.85**scale
        * (xs * np.cos(orientation * np.pi / 8) + ys * np.sin(orientation * np.pi / 8))
    )
    image = 0.5 + 0.3 * np.sin(phase) * (ys // 24 == 1) * (xs // 24 == 2)
    assert np.unravel_index(gist(image).argmax(), (4, 8, 4, 4)) == (scale, orientation, 1, 2)


def test_the_prediction_is_the_mean_mask_of_the_nearest_layouts(prior):
    query = compose(np.roll(RIGHT, 4, 0), (230, 200, 90), (30, 60, 40))
    assert iou(prior.predict(query, neighbors=1) > 0.5, RIGHT) > 0.95
    assert abs(prior.predict(query, neighbors=2) - (LEFT | RIGHT) / 2).mean() < 0.01


@pytest.mark.parametrize("start", ["thirds", "box", "background"])
def test_segmentation_finds_an_object_within_the_likely_area(prior, start):
    truth = ellipse(centre=(178, 94), radii=(34, 42))
    result = prior.segment(compose(truth), neighbors=1, config=Config.paper_automatic(start=start))
    assert iou(result.mask, truth) > 0.95


def test_the_unknown_region_takes_in_places_that_few_neighbours_name():
    masks = np.zeros((10, 64, 64), np.uint8)
    masks[:, :16] = masks[0, 16:32] = 255
    prior = LocationPrior(np.zeros((10, 512), np.float32), masks)
    # The second quarter's 0.1 is under 0.4 of the peak, and 0.36 of the mean.
    assert prior.unknown_region(np.zeros((64, 64), np.uint8), threshold=0.35).mean() == 0.5
    assert prior.unknown_region(np.zeros((64, 64), np.uint8), threshold=0.37).mean() == 0.25


@pytest.mark.parametrize("level", [0, 77, 255])
def test_a_flat_prediction_leaves_everything_unknown(level):
    prior = LocationPrior(np.zeros((1, 512), np.float32), np.full((1, 64, 64), level, np.uint8))
    assert prior.unknown_region(compose(LEFT), threshold=1).all()


def test_labelling_keeps_what_a_perfect_prior_found():
    truth = ellipse() | ellipse(radii=(110, 9))
    photo = compose(truth, (120, 120, 150))
    assert iou(LocationPrior.fit([photo], [truth]).segment(photo).mask, truth) > 0.97


def test_a_file_of_format_1_opens(prior, tmp_path):
    np.savez(tmp_path / "prior.npz", format_version=1, descriptors=prior.descriptors, masks=prior.masks)
    assert iou(LocationPrior.load(tmp_path / "prior.npz").predict(compose(LEFT), 1) > 0.5, LEFT) > 0.95


def test_the_file_round_trips_and_others_are_refused(prior, tmp_path):
    prior.save(tmp_path / "prior.npz")
    loaded = LocationPrior.load(tmp_path / "prior.npz")
    np.testing.assert_array_equal(loaded.descriptors, prior.descriptors)
    np.testing.assert_array_equal(loaded.masks, prior.masks)
    np.savez(tmp_path / "newer.npz", format_version=2)
    with pytest.raises(ValueError, match="has format 2"):
        LocationPrior.load(tmp_path / "newer.npz")
    (tmp_path / "text.npz").write_text("no")
    with pytest.raises(ValueError, match="not a location prior"):
        LocationPrior.load(tmp_path / "text.npz")


def test_fitting_reads_files_and_names_a_mask_of_the_wrong_size(prior, tmp_path):
    Image.fromarray(compose(LEFT)).save(tmp_path / "photo.png")
    Image.fromarray(LEFT).save(tmp_path / "mask.png")
    fitted = LocationPrior.fit([tmp_path / "photo.png"], [tmp_path / "mask.png"])
    np.testing.assert_array_equal(fitted.masks[0], prior.masks[0])
    with pytest.raises(ValueError, match="mask 0 has shape"):
        LocationPrior.fit([compose(LEFT)], [LEFT.T])
