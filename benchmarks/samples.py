"""Real text and photographs for the benchmarks, from Debian's packages."""

import gzip
import subprocess
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from harness import REPOSITORY
from PIL import Image, ImageOps

CACHE = REPOSITORY / "target/samples"
DOCUMENT_CHARACTERS = 4000


def unpack(package: str) -> Path:
    """Downloads a package once, without installing it."""
    folder = CACHE / package
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=CACHE, check=True)
        (archive,) = CACHE.glob(f"{package}_*.deb")
        subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
    return folder


def _read(paths: Iterable[Path]) -> bytes:
    return b"".join(path.read_bytes() for path in sorted(paths) if not path.is_symlink())


def documents() -> list[str]:
    """20 MB with no part repeated: a dictionary, manuals, code, and sayings in five languages."""
    dictionary = unpack("dict-gcide") / "usr/share/dictd/gcide.dict.dz"
    parts = [
        gzip.decompress(dictionary.read_bytes())[:5_000_000],
        _read(unpack("python3.11-doc").rglob("*.rst.txt"))[:6_000_000],
        _read(Path(sysconfig.get_path("stdlib")).glob("*.py"))[:3_000_000],
    ]
    for language, size in [("", 2), ("-de", 1.5), ("-es", 0.5), ("-ru", 1), ("-zh", 1)]:
        files = (unpack(f"fortunes{language}") / "usr/share/games").rglob("*")
        sayings = _read(path for path in files if path.is_file() and path.suffix != ".dat")
        parts.append(sayings[: int(size * 1e6)])
    text = b"".join(parts).decode(errors="ignore")
    return [text[at : at + DOCUMENT_CHARACTERS] for at in range(0, len(text), DOCUMENT_CHARACTERS)]


def photographs(folder: Path, size: tuple[int, int]) -> list[Path]:
    """MATE's photographs of nature, as JPEG of quality 90. Large ones are tiled, not enlarged."""
    paths = []
    for source in sorted(unpack("mate-backgrounds").rglob("nature/*.jpg")):
        photo = Image.open(source).convert("RGB")
        if photo.width >= size[0]:
            picture = ImageOps.fit(photo, size)
        else:
            picture = Image.new("RGB", size)
            for left in range(0, size[0], photo.width):
                for top in range(0, size[1], photo.height):
                    picture.paste(photo, (left, top))
        paths.append(folder / f"{size[0]}-{source.name}")
        picture.save(paths[-1], quality=90)
    return paths
