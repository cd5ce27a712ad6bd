"""The file name suffixes that augfit reads."""

from pathlib import Path

IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
JPEG_SUFFIXES = frozenset({".jpeg", ".jpg"})
TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
AUDIO_SUFFIXES = frozenset({".aif", ".aiff", ".flac", ".mp3", ".ogg", ".opus", ".wav"})
MEDIA_SUFFIXES = IMAGE_SUFFIXES | AUDIO_SUFFIXES
TABLE_FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}


def get_suffix(name: str) -> str:
    """Return the lowercase suffix of a POSIX path, with its dot. It is much faster than building a Path."""
    return name[len(remove_suffix(name)) :].lower()


def remove_suffix(name: str) -> str:
    """Return a POSIX path without its suffix."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and "/" not in suffix else name


def get_stem(name: str) -> str:
    """Return the last part of a POSIX path, without its suffix."""
    return remove_suffix(name).rpartition("/")[2]


def get_table_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, ignoring a final `.gz`."""
    return get_suffix(path.name.lower().removesuffix(".gz"))
