"""One self-contained HTML page. The template escapes all text."""

import base64
import html
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augfit.core.modality import Preview
from augfit.utils.atomic import write_atomically


@dataclass(frozen=True)
class Chart:
    png: bytes
    description: str


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    collapsed_title: str | None = None
    """If set, the table is hidden until this title is clicked."""


@dataclass(frozen=True)
class PreviewRow:
    title: str
    cells: Sequence[tuple[Preview, str]]
    """Each item's preview and caption."""


@dataclass(frozen=True)
class Section:
    heading: str
    text: str
    blocks: Sequence[Chart | Table | PreviewRow]


@dataclass(frozen=True)
class Page:
    """A report. It displays itself in a notebook."""

    title: str
    verdict: str
    sections: Sequence[Section] = field(repr=False)

    def html(self) -> str:
        """Return the page as an HTML document that loads nothing else."""
        loader = jinja2.PackageLoader("augfit.report", ".")
        environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {"to_png": _encode_png, "to_data_url": _create_data_url}
        return environment.get_template("page.html").render(page=self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to the HTML file `path`, atomically."""
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(self.html(), encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        # The iframe keeps the page's style out of the notebook.
        return f'<iframe sandbox srcdoc="{html.escape(self.html())}" style="width:100%;height:48em;border:0"></iframe>'


def _encode_png(pixels: NDArray[np.uint8]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png")
    return buffer.getvalue()


def _create_data_url(content: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
