import numpy as np
import pytest
from PIL import Image

from coilsight.errors import InputError
from coilsight.frames.listing import read_listing
from coilsight_training.examples.datasets import good_frames_in, labelled_frames_in, read_mask

# Each layout's files. Those named `fit` are the ones to learn from, and `bad` is the one defective frame.
LAYOUTS = {
    "MVTec AD": "train/good/fit test/good/a test/dent/bad ground_truth/dent/bad_mask",
    "MVTec AD 2": "train/good/fit validation/good/fit test_public/good/a test_public/bad/bad test_private/b "
    "test_public/ground_truth/bad/bad_mask",
    "VisA": "Data/Images/Normal/fit Data/Images/Anomaly/bad Data/Masks/Anomaly/bad",
    "a mask folder": "good/fit dent/bad mask/bad",
    "masks beside their frames": "good/fit dent/bad dent/bad_mask",
}


def write(folder, names):
    for path in (folder / f"{name}.png" for name in names.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 255).save(path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sets_root_gives_fit_only_its_good_frames_and_evaluate_its_masks(tmp_path, layout):
    write(tmp_path, LAYOUTS[layout])
    assert [path.stem for path in good_frames_in(tmp_path)] == ["fit"] * LAYOUTS[layout].count("/fit")
    defective = [(one.path.stem, bool(one.mask_path)) for one in labelled_frames_in(tmp_path) if one.kind != "good"]
    assert defective == [("bad", True)]


def test_plain_subfolders_are_all_learnt_and_several_products_are_refused(tmp_path):
    write(tmp_path, "plain/monday/a plain/tuesday/a sets/a/train/good/a sets/a/test/good/a sets/b/train/good/a")
    assert len(good_frames_in(tmp_path / "plain")) == 2
    with pytest.raises(InputError, match="2 products"):
        good_frames_in(tmp_path / "sets")


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(np.array([[0, 1, 2]], np.uint8)),
        Image.fromarray(np.array([[0, 255, 255]], np.uint16)),
        Image.fromarray(np.array([[0, 1, 2]], np.uint8)).convert("P"),
        Image.fromarray(np.array([[[0, 0, 0, 255], [0, 0, 1, 255], [128, 0, 0, 255]]], np.uint8)),
    ],
    ids=lambda image: image.mode,
)
def test_every_label_that_is_not_zero_is_in_the_mask(tmp_path, image):
    image.save(tmp_path / "mask.png")
    assert read_mask(tmp_path / "mask.png").tolist() == [[False, True, True]]


def test_a_listing_takes_a_number_as_a_name_and_names_a_wrong_type(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"path": "a.png", "frame_id": 17, "camera": 2}')
    assert read_listing(tmp_path / "a.jsonl")[0][1] == {"frame_id": "17", "camera": "2"}
    (tmp_path / "a.jsonl").write_text('{"path": "a.png", "position_m": "1,5"}')
    with pytest.raises(InputError, match="position_m cannot be"):
        read_listing(tmp_path / "a.jsonl")
