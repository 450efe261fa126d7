"""Images, beside Pillow with torchvision."""

import struct
import zlib
from pathlib import Path

import numpy as np
import peers
import pytest
import torch
from PIL import Image, ImageDraw
from stoker import image


def scene(width=203, height=151, seed=0):
    """Gradients, noise and hard edges in full colour, with every level of alpha."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
    picture = coarse.resize((width, height), Image.Resampling.BICUBIC)
    for _ in range(12):
        corners = (random.random((3, 2)) * (width, height)).ravel().tolist()
        ImageDraw.Draw(picture).polygon(corners, tuple(random.integers(0, 2, 3) * 255))
    noisy = np.asarray(picture) + random.normal(0, 12, (height, width, 3))
    alpha = random.integers(0, 256, (height, width, 1))
    return Image.fromarray(np.concatenate([noisy, alpha], 2).clip(0, 255).astype(np.uint8))


def levels_apart(path, size, **options):
    ours = image.load(path, size, **options)
    theirs = peers.pillow_pipeline(size, **options)(path).numpy()
    assert (ours.shape, ours.dtype, ours.flags.writeable) == (theirs.shape, np.float32, True)
    return round(float((abs(ours - theirs) * np.reshape(peers.STD, (3, 1, 1))).max()) * 255, 2)


def png(width, height, depth, colour, rows, transparent=b""):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0))
    header += chunk(b"tRNS", transparent) if transparent else b""
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND", b"")


KINDS = [
    ("JPEG", "RGB", {}),
    ("JPEG", "RGB", {"subsampling": "4:4:4", "quality": 98}),
    ("JPEG", "RGB", {"subsampling": "4:2:2", "restart_marker_rows": 1}),
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "RGB", {"keep_rgb": True}),
    ("JPEG", "L", {}),
    ("JPEG", "L", {"progressive": True}),
    ("JPEG", "CMYK", {}),
    *(("PNG", mode, {}) for mode in ["RGB", "RGBA", "L", "LA", "P", "1"]),
    ("PNG", "P", {"transparency": 3}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {}),
    ("WEBP", "RGBA", {"lossless": True}),
    ("WEBP", "RGB", {"save_all": True, "append_images": [scene(seed=1)]}),
    *(("BMP", mode, {}) for mode in ["RGB", "RGBA", "P", "1"]),
    ("GIF", "P", {}),
    ("GIF", "P", {"transparency": 3, "save_all": True, "append_images": [scene(seed=1)]}),
]


def save(kind, mode, options, picture=None):
    picture = picture or scene()
    converted = picture.convert(mode) if "A" in mode else picture.convert("RGB").convert(mode)
    if mode == "CMYK":
        converted = Image.merge("CMYK", picture.split())
    # A name that says nothing, since the content must.
    converted.save("picture.dat", kind, **options)
    return Path("picture.dat")


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS)
def test_every_kind_is_within_a_level(kind, mode, options):
    path = save(kind, mode, options)
    for size in [64, (151, 203), (300, 90), 1]:
        assert levels_apart(path, size) <= 1, size


@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (2, 3), (4, 2), (6, 4)])
def test_sixteen_bits(colour, channels):
    deep = np.random.default_rng(0).integers(0, 1 << 16, (30, 40 * channels)).astype(">u2")
    deep[:10] >>= 8
    for transparent in {b"", b"\0\7" * channels * (channels % 2)}:
        Path("deep.png").write_bytes(
            png(40, 30, 16, colour, map(np.ndarray.tobytes, deep), transparent)
        )
        assert levels_apart("deep.png", (30, 40)) == 0


@pytest.mark.parametrize("shape", [(500, 375), (333, 500), (257, 256), (31, 17), (2, 2), (1, 900)])
def test_sizes_and_crops(shape):
    path = save("JPEG", "RGB", {}, scene(*shape))
    for size, shorter_side in [(224, None), (224, 256), (97, 97), ((50, 71), 80)]:
        assert levels_apart(path, size, shorter_side=shorter_side) <= 1, (size, shorter_side)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_orientation_counts_only_when_asked(kind):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        path = save(kind, "RGB", {"exif": exif})
        assert levels_apart(path, 64) <= 1
        assert levels_apart(path, 64, exif=True, shorter_side=75) <= 1


@pytest.mark.parametrize(("kind", "mode", "options"), KINDS)
def test_a_truncated_file_is_an_error_wherever_it_is_one_to_pillow(kind, mode, options):
    whole = save(kind, mode, options).read_bytes()
    for length in [*np.linspace(0, len(whole), 24, endpoint=False, dtype=int), len(whole) - 40]:
        Path("cut.dat").write_bytes(whole[:length])
        try:
            peers.pillow_pipeline(8)("cut.dat")
        except (OSError, ValueError):
            with pytest.raises(OSError, match=r"cut\.dat: "):
                image.load("cut.dat", 8)


def test_blemishes_that_pillow_forgives():
    whole = save("JPEG", "RGB", {}).read_bytes()
    tables = whole.index(b"\xff\xdb")
    for blemished in [
        whole + b"trailing bytes",
        whole[:tables] + b"\0" * 9 + whole[tables:],
        whole[:-2] + b"\0" * 9 + whole[-2:],
    ]:
        Path("odd.jpg").write_bytes(blemished)
        assert levels_apart("odd.jpg", 64) <= 1


def test_bombs_are_refused_by_their_headers():
    jpeg = bytearray(save("JPEG", "RGB", {}).read_bytes())
    frame = jpeg.index(b"\xff\xc0") + 5
    jpeg[frame : frame + 4] = struct.pack(">HH", 60000, 60000)
    gif = bytearray(save("GIF", "P", {}).read_bytes())
    gif[6:10] = struct.pack("<HH", 60000, 60000)
    for bomb in [jpeg, gif, png(60000, 60000, 1, 0, [b"\0" * 7500] * 100)]:
        Path("bomb").write_bytes(bomb)
        with pytest.raises(OSError, match="bomb: 60000 x 60000 pixels are more than the limit"):
            image.load("bomb", 8)


def test_other_files_are_named():
    Path("page.jpg").write_text("<!DOCTYPE html><title>404</title>")
    with pytest.raises(OSError, match=r"page\.jpg: this is a web page, not a JPEG"):
        image.load("page.jpg", 8)
    with pytest.raises(FileNotFoundError, match=r"gone\.jpg"):
        image.load_batch(["gone.jpg", "page.jpg"], 8)
    for size, options in [(0, {}), ((1, 2, 3), {}), (8, {"std": 0}), (8, {"shorter_side": 4})]:
        with pytest.raises(ValueError):
            image.load("page.jpg", size, **options)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_batch_is_its_images_in_order_also_in_forked_workers():
    paths = [f"{seed}.png" for seed in range(9)]
    for seed, path in enumerate(paths):
        scene(40 + seed, 30, seed).save(path)
    wanted = np.stack([image.load(path, (16, 24)) for path in paths])
    assert np.array_equal(image.load_batch(map(Path, paths), (16, 24)), wanted)

    def collate(own):
        return torch.from_numpy(image.load_batch(own, (16, 24), threads=2))

    loader = torch.utils.data.DataLoader(paths, 3, num_workers=2, collate_fn=collate, timeout=300)
    assert np.array_equal(torch.cat(list(loader)).numpy(), wanted)
