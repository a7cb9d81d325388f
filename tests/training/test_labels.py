"""Each form of labels, as its tools write it, must give the same `dent` in columns 8 to 16 and rows 4 to 8."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from coilsight.errors import InputError
from coilsight.inspection.masks import to_run_lengths
from coilsight_training.examples.finding import find_examples

SHAPE = 20, 40
MASK = np.zeros(SHAPE, bool)
MASK[4:9, 8:17] = True
CORNERS = [8, 4, 16, 4, 16, 8, 8, 8]
BOX = "<object><name>dent</name><bndbox><xmin>8.0</xmin><ymin>4</ymin><xmax>16.2</xmax><ymax>8</ymax></bndbox></object>"
VOC = f"<annotation><filename>x.jpg</filename><size><width>0</width><height>0</height></size>{BOX * 2}</annotation>"
YOLO = "0.305 0.31 0.2 0.2"


def labelme(points, shape_type="rectangle"):
    return json.dumps({"shapes": [{"label": "dent", "points": points, "shape_type": shape_type}], "imageWidth": 40})


def coco_file(**annotation):
    return json.dumps(
        {
            "categories": [{"id": 0, "name": "parent"}, {"id": 7, "name": "dent"}],
            "images": [{"id": 0, "file_name": "C:\\data\\images\\a.png", "width": 40, "height": 20}],
            "annotations": [{"image_id": 0, "category_id": 7, "bbox": [8, 4, 8, 4], **annotation}],
        }
    )


RUNS = {"size": list(SHAPE), "counts": to_run_lengths(MASK)}
PACKED = RUNS | {"counts": coco.encode(np.asfortranarray(MASK.view(np.uint8)))["counts"].decode()}
FORMS = {
    "mask": {"dent/a.png": None, "dent/a_mask.png": MASK},
    "MVTec": {
        "dent/a.png": None,
        "good/b.png": None,
        "../ground_truth/dent/a_mask.png": MASK,
        "../ground_truth/good/a_mask.png": ~MASK,
    },
    "YOLO in a kind's folder": {"dent/a.png": None, "dent/a.txt": f"3 {YOLO}\r\n\r\n"},
    "YOLO with classes": {
        "images/a.png": None,
        "labels/a.txt": f"\ufeff1 {YOLO}",
        "labels/classes.txt": "pit\r\ndent\r\n",
    },
    "YOLO polygon": {
        "train/images/a.png": None,
        "train/labels/a.txt": "1 " + " ".join(map(str, (np.array(CORNERS) + 0.1) / ([40, 20] * 4))),
        "data.yaml": "names: {0: pit, 1: dent}",
    },
    "VOC": {"JPEGImages/a.png": None, "Annotations/a.xml": VOC},
    "LabelMe": {"a.png": None, "a.json": labelme([[16, 4], [8, 8]])},
    "LabelMe, four corners": {"a.png": None, "a.json": labelme([[8, 4], [16, 8], [16, 4], [8, 8]])},
    "LabelMe polygon": {"a.png": None, "a.json": labelme(np.reshape(CORNERS, (4, 2)).tolist(), "polygon")},
    "an empty label beside": {"a.png": None, "a.xml": VOC, "b.png": None, "b.txt": ""},
    **{
        f"COCO {name}": {"images/a.png": None, "_annotations.coco.json": coco_file(segmentation=parts)}
        for name, parts in {"box": [], "polygon": [CORNERS], "runs": RUNS, "packed runs": PACKED}.items()
    },
}


def defects(tmp_path, files, source=""):
    for name, content in files.items():
        path = (tmp_path / "set" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode())
        else:
            Image.fromarray(np.zeros(SHAPE, np.uint8) if content is None else content.view(np.uint8)).save(path)
    return [defect for one in find_examples(tmp_path / "set" / source) for defect in one.defects(SHAPE)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_defect(tmp_path, form):
    ((kind, mask),) = defects(tmp_path, FORMS[form])
    assert (kind, np.array_equal(mask, MASK)) == ("dent", True)


def test_a_coco_file_finds_its_frames_beside_its_own_folder(tmp_path):
    files = {"images/a.png": None, "annotations/all.json": coco_file()}
    assert [kind for kind, _ in defects(tmp_path, files, "annotations/all.json")] == ["dent"]


def test_a_frame_without_labels_has_its_folders_kind_and_no_place(tmp_path):
    assert defects(tmp_path, {"dent/a.png": None, "pit/a.png": None, "pit/a.txt": ""}) == [
        ("dent", None),
        ("pit", None),
    ]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": f"0 {YOLO}"}, "has no kind"),
        ({"a.txt": "0 12 6 8 4", "classes.txt": "dent"}, "in pixels"),
        ({"a.txt": f"2 {YOLO}", "classes.txt": "dent"}, "class 2 has no name"),
        ({"a.xml": VOC[:-9]}, r"a\.xml cannot be read"),
        ({"a.xml": VOC.replace(">0<", ">99<")}, "another size"),
        ({"a.json": labelme([[90, 90], [99, 99]])}, "covers nothing"),
        ({"all.json": coco_file().replace("a.png", "b.png")}, r"labels b\.png"),
        ({"unknown/b.png": None}, "cannot be the name"),
    ],
)
def test_bad_labels_are_refused_by_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        defects(tmp_path, {"a.png": None} | files)
