"""Images, masks and labels as users have them."""

import numpy as np
import pytest
import torch
from models import BARE, autograd, cnn, distance, picture
from PIL import Image
from torchvision.transforms import v2

from xai_widget import explain

PIXELS = (255 * picture(3, 20, 30)).byte().permute(1, 2, 0).numpy()
PHOTOGRAPH = Image.fromarray(PIXELS)
TO_TENSOR = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
NORMALIZE = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
PREPROCESS = v2.Compose([v2.Resize(10), v2.CenterCrop(10), TO_TENSOR, NORMALIZE])


def explained(image, transform=TO_TENSOR, **keywords):
    return explain(cnn(), image, transform=transform, **BARE, n_samples=1, **keywords)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 20, 31), (4, 28, 28), (13, 9, 40)])
def test_any_axis_order_gives_the_clean_form_s_result(smoothgrad, shape):
    model, image = cnn(shape[0]), picture(*shape)
    last = image.permute(1, 2, 0)
    forms = [
        image,
        image[None],
        last,
        last[None].numpy(),
        image.double().numpy(),
        [image],
        image.requires_grad_(),
    ]
    forms += [image.detach().flip(2).numpy()[..., ::-1], *([image[0]] if shape[0] == 1 else [])]
    for form in forms:
        assert distance(smoothgrad(model, form, 1), autograd(model, image.detach(), 1)) < 1e-5


def test_a_large_image(smoothgrad):
    image = picture(3, 600, 2048)
    assert distance(smoothgrad(cnn(), image, 1), autograd(cnn(), image, 1)) < 1e-4


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (picture(3, 8, 3), "Cannot tell which axis"),
        (torch.zeros(5), "Expected an image"),
        (picture() / 0, "NaN or infinity"),
        (torch.zeros(()).expand(3, 5000, 5000), "past the limit"),
        ([], "Expected 1 to"),
        (PHOTOGRAPH, "Pass transform="),
        (PIXELS, "Pass transform="),
    ],
)
def test_bad_images_are_refused(smoothgrad, image, message):
    with pytest.raises(ValueError, match=message):
        smoothgrad(cnn(), image)


def test_photographs_in_any_container(smoothgrad, tmp_path):
    path = tmp_path / "chat à l'été.PNG"
    PHOTOGRAPH.save(path)
    for stray in ("notes.txt", "Thumbs.db", "._chat.png", ".DS_Store"):
        (tmp_path / stray).write_text("no image")
    dataset = torch.utils.data.Subset([(PHOTOGRAPH, 3)], [0])
    expected = autograd(cnn(), PREPROCESS(PHOTOGRAPH), 1)
    for form in (PHOTOGRAPH, path, str(path), tmp_path, [path], tmp_path.glob("*.PNG"), PIXELS, dataset):
        assert distance(smoothgrad(cnn(), form, 1, transform=PREPROCESS), expected) < 1e-5


def test_a_dataset_is_read_lazily(explorer):
    class Counting:
        def __init__(self):
            self.read = set()

        def __len__(self):
            return 10**6

        def __getitem__(self, index):
            self.read.add(index)
            return picture(seed=index), 0

    dataset = Counting()
    result = explorer(cnn(), dataset, **BARE, image_index=500).wait()
    assert len(dataset.read) <= 9
    assert (
        distance(result.maps["smoothgrad"], explain(cnn(), picture(seed=500), **BARE).maps["smoothgrad"])
        < 1e-5
    )


TURNS = {2: np.fliplr, 3: lambda a: np.rot90(a, 2), 4: np.flipud, 6: lambda a: np.rot90(a, -1), 8: np.rot90}


@pytest.mark.parametrize("orientation", TURNS)
def test_exif_rotation(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PHOTOGRAPH.save(tmp_path / "turned.png", exif=exif)
    assert np.array_equal(explained(tmp_path / "turned.png").image, TURNS[orientation](PIXELS))


GREY = PIXELS[..., :1].repeat(3, 2)
ALPHA = np.where(PIXELS[..., :1] > 128, 255, 0).astype(np.uint8)
FILES = {
    "grey.png": (Image.fromarray(PIXELS[..., 0]), GREY),
    "deep.png": (Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257), GREY),
    "deep.tif": (Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257), GREY),
    "palette.gif": (PHOTOGRAPH.quantize(16), np.array(PHOTOGRAPH.quantize(16).convert("RGB"))),
    "alpha.png": (Image.fromarray(np.dstack([PIXELS, ALPHA])), np.where(ALPHA, PIXELS, 255)),
    "cmyk.TIFF": (PHOTOGRAPH.convert("CMYK"), PIXELS),
}


@pytest.mark.parametrize("name", FILES)
def test_files_give_the_picture_that_a_viewer_shows(smoothgrad, name, tmp_path):
    stored, viewed = FILES[name]
    stored.save(tmp_path / name)
    assert np.array_equal(explained(tmp_path / name).image, viewed)
    expected = autograd(cnn(), TO_TENSOR(viewed), 1)
    assert distance(smoothgrad(cnn(), tmp_path / name, 1, transform=TO_TENSOR), expected) < 1e-5


def test_unreadable_files_are_named(tmp_path):
    with pytest.raises(ValueError, match="holds no images"):
        explained(tmp_path)
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(ValueError, match=r"cut\.jpg cannot be read as an image"):
        explained(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"absent\.jpg"):
        explained(tmp_path / "absent.jpg")


@pytest.mark.parametrize("normalize", [NORMALIZE, v2.Normalize([0.5] * 3, [0.5] * 3), v2.Identity()])
def test_a_normalized_tensor_s_backdrop_is_the_photograph(normalize):
    assert np.abs(explained(normalize(TO_TENSOR(PHOTOGRAPH)), None).image.astype(int) - PIXELS).max() <= 1


MASK = np.zeros((20, 30), bool)
MASK[4:12, 9:21] = True
CARRIED = np.zeros((10, 10), bool)
CARRIED[2:6, 2:8] = True


def test_masks_get_the_image_s_resize_and_crop(tmp_path):
    photograph, mask = PHOTOGRAPH.resize((32, 20)), np.pad(MASK, ((0, 0), (1, 1)))
    Image.fromarray(mask).convert("RGB").save(tmp_path / "mask.png")
    forms = [mask, mask.astype(int), 255 * mask.astype(np.uint8), torch.tensor(mask).float()[None], CARRIED]
    for form in [*forms, tmp_path / "mask.png", Image.fromarray(mask)]:
        assert np.array_equal(explained(photograph, PREPROCESS, masks=form).mask, CARRIED)


def test_a_random_transform_moves_image_and_mask_alike():
    transform = v2.Compose([v2.RandomCrop(16), v2.RandomHorizontalFlip(), TO_TENSOR])
    result = explained(Image.fromarray(MASK).convert("RGB"), transform, masks=MASK)
    assert np.array_equal(result.mask, result.image[..., 0] > 0)


def test_a_folder_of_masks_pairs_by_name(tmp_path):
    for folder, names in (("images", ["a.jpg", "b.jpg"]), ("masks", ["b.png"])):
        (tmp_path / folder).mkdir()
        for name in names:
            (PHOTOGRAPH if folder == "images" else Image.fromarray(MASK)).save(tmp_path / folder / name)
    first, second = (explained(tmp_path / "images", masks=tmp_path / "masks", image_index=i) for i in (0, 1))
    assert first.mask is None and np.array_equal(second.mask, MASK)


def test_a_trimap_needs_its_values():
    trimap = np.where(MASK, 1, 2)
    trimap[0] = 3
    with pytest.raises(ValueError, match=r"values 1, 2, 3\. Pass mask_values="):
        explained(PHOTOGRAPH, masks=trimap)
    assert np.array_equal(explained(PHOTOGRAPH, masks=trimap, mask_values=[1, 3]).mask, trimap != 2)


@pytest.mark.parametrize(("masks", "message"), [([MASK] * 2, "2 entries for 1"), (MASK[:7], "has shape")])
def test_masks_that_do_not_fit_are_refused(masks, message):
    with pytest.raises(ValueError, match=message):
        explained(PHOTOGRAPH, masks=masks)


@pytest.mark.parametrize("labels", [list("abcde"), {3: "d"}, {"3": "d"}, {"d": 3}, np.array(list("abcde"))])
def test_labels_in_any_form(labels):
    result = explained(PHOTOGRAPH, labels=labels, target="d")
    assert (result.target, result.target_label) == (3, "d")


def test_ambiguous_and_unknown_labels_are_refused():
    labels = ["crane", "tabby, tabby cat", "crane", "dog", "fox"]
    assert explained(PHOTOGRAPH, labels=labels, target="Tabby cat").target == 1
    with pytest.raises(ValueError, match=r"names the classes \[0, 2\]"):
        explained(PHOTOGRAPH, labels=labels, target="crane")
    with pytest.raises(ValueError, match="which include 'dog'"):
        explained(PHOTOGRAPH, labels=labels, target="dogs")
