"""The pages, as a browser renders them."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import augfit as af
from augfit.core.samplers import CategoricalSampler
from tests.compatibility.replay_inputs import CLASS_INDICES, create_images
from tests.compatibility.test_version_1_policies import load_fixture
from tests.core.helpers import mark_as_learned

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = '<b id="injected">$\\frac{$ & "q"</b>'
PAGE_WIDTH = 900
INSPECTION_SCRIPT = f"""<script>
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll('iframe')].map(frame => {{
  const page = frame.contentDocument;
  return {{
    text: page.body.innerText,
    first_paragraph_id: page.querySelector('p').id,
    is_injected: !!page.getElementById('injected'),
    are_images_decoded: [...page.images].every(image => image.src.startsWith('data:') && image.naturalWidth > 0),
    audio_durations: [...page.querySelectorAll('audio')].map(audio => audio.duration),
    overflows: page.documentElement.scrollWidth > {PAGE_WIDTH},
  }};
}}));
</script>"""


def render_pages(directory, names):
    frames = "".join(f'<iframe src="{name}.html" width="{PAGE_WIDTH}"></iframe>' for name in names)
    (directory / "index.html").write_text(INSPECTION_SCRIPT + frames)
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-sync"]
    flags += ["disable-component-update", "allow-file-access-from-files", f"user-data-dir={directory / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    command = [CHROMIUM, *(f"--{flag}" for flag in flags), "--dump-dom", (directory / "index.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return dict(zip(names, json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1])), strict=True))


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_every_page_renders_and_keeps_users_text_as_text(augfit, tmp_path):
    rng = np.random.default_rng(0)
    named_function = af.transform(np.negative, name=MARKUP)
    labels = np.where(np.arange(120) < 30, MARKUP, "common")
    policy = load_fixture("image_lstm").then(af.Policy.uniform([named_function], 1))
    af.explain(policy, create_images(), labels[24:36]).save(tmp_path / "policy.html")

    clips = [af.signal.Audio(np.sin(np.arange(4000) * pitch, dtype=np.float32), 8000) for pitch in (0.1, 0.2)]
    af.explain(mark_as_learned(af.Policy.uniform([af.signal.Gain(-3)], 1)), clips, [MARKUP, "b"]).save(
        tmp_path / "audio.html"
    )

    candidates = {MARKUP: af.Policy.uniform([named_function], 1)}
    comparison = af.compare(
        rng.normal(size=(120, 2)), labels, candidates, train_and_score=lambda augment, X, *_: augment(X).sum()
    )
    comparison.report().save(tmp_path / "comparison.html")

    columns = {MARKUP: rng.normal(np.where(labels == MARKUP, 4, 0)), "b": rng.choice([MARKUP, "x"], 120), "y": labels}
    pd.DataFrame(columns).to_csv(tmp_path / "input.csv", index=False)
    outputs = "-o", tmp_path / "output.csv", "--report", tmp_path / "balance.html"
    augfit("balance", tmp_path / "input.csv", "--target", "y", *outputs)

    expected_texts = {
        "policy": ["Nothing was measured", "Originals and copies", "Transitions", "Learning curves"],
        "audio": ["Measured gain over the best baseline", "90.0 ± 1.0"],
        "comparison": [comparison.verdict],
        "balance": ["Real against synthetic"],
    }
    pages = render_pages(tmp_path, list(expected_texts))
    for name, page in pages.items():
        assert (page["first_paragraph_id"], page["is_injected"], page["overflows"]) == ("verdict", False, False), name
        assert page["are_images_decoded"], name
        assert [text for text in (MARKUP, *expected_texts[name]) if text not in page["text"]] == [], name
    assert pages["audio"]["audio_durations"] == [0.5] * 12


def find_section(page, heading):
    return next(section for section in page.sections if section.heading == heading)


def test_a_label_change_is_illustrated_with_the_class_that_changes(digits):
    transforms = [af.image.Rotate(180), af.image.Rotate(5)]
    policy = af.Policy(transforms, CategoricalSampler(np.array([0, 1.0]), 1))
    reason = {"verdict": "dropped", "reason": "changes 6 to 9", "label_changes": [[6, 9]]}
    page = af.explain(policy.with_details(reasons={"rotate+180": reason}), digits[0][:200], digits[1][:200])
    row = find_section(page, "Dropped, and why").blocks[0]
    assert [caption for _, caption in row.cells] == ["6", "rotate+180"] * 3
    np.testing.assert_array_equal(row.cells[1][0], row.cells[0][0][::-1, ::-1])


def test_version_1_notes_render_in_a_notebook():
    page = af.explain(load_fixture("image_learned"), create_images(), CLASS_INDICES)
    assert "against learned" in find_section(page, "Trials").blocks[0].description
    confidence_drops = {row[0]: row[3] for row in find_section(page, "Frequencies").blocks[-1].rows}
    assert confidence_drops["rotate+5"] == "12%"
    assert html.unescape(re.search('srcdoc="([^"]*)"', page._repr_html_())[1]) == page.html()


@pytest.mark.parametrize("task", ["regression", "multilabel", "segmentation"])
def test_explain_takes_the_targets_of_every_task(task):
    images = create_images()
    targets = {
        "regression": np.full(12, 2.5),
        "multilabel": np.eye(12, 3) + np.eye(12, 3, 1),
        "segmentation": images[..., 0] > 128,
    }
    page = af.explain(af.Policy.basic(normalize=(0.5, 0.25)), images, targets[task], task=task)
    rows = find_section(page, "Originals and copies").blocks
    assert {preview.shape for row in rows for preview, _ in row.cells} == {images[0].shape}
    assert rows[0].title.startswith("Item" if task == "segmentation" else "Target")
