import numpy as np
import pytest
from PIL import Image

from boxgraft import BoxgraftError
from boxgraft.data import load_image
from boxgraft.data.photos import Photo, shrunk, skim


@pytest.fixture
def sideways(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = Image.merge("RGB", [Image.linear_gradient("L").rotate(turn) for turn in (0, 90, 180)])
    picture.resize((2001, 1500)).save(tmp_path / "photo.jpg", exif=exif)
    return tmp_path / "photo.jpg"


def test_a_large_jpeg_is_decoded_in_full_only_when_needed(sideways):
    photo, whole = skim(sideways), load_image(sideways)
    assert photo.size == whole.size == (1500, 2001)
    quick, exact = (np.asarray(shrunk(one, (336, 448)), int) for one in (photo, whole))
    assert abs(quick - exact).mean() < 1
    assert photo.path is not None
    assert shrunk(photo, (900, 1200)) == shrunk(whole, (900, 1200))


@pytest.mark.parametrize("use", [np.asarray, load_image, Image.Image.copy, lambda one: one.convert("RGB")])
def test_a_photo_serves_as_the_whole_picture(sideways, use):
    np.testing.assert_array_equal(np.asarray(use(skim(sideways))), np.asarray(load_image(sideways)))


def test_a_file_that_is_cut_short_fails_at_once(sideways):
    sideways.write_bytes(sideways.read_bytes()[:-5000])
    with pytest.raises(BoxgraftError, match="can't read the image"):
        skim(sideways)


def test_other_pictures_are_decoded_whole(sideways):
    load_image(sideways).save(png := sideways.with_suffix(".png"))
    assert not any(isinstance(skim(source), Photo) for source in (png, Image.open(sideways)))
