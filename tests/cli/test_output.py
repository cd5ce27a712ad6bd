import io
import sys

import pytest

import augfit as af
from augfit.cli.output import check_outputs, configure_streams, print_lines


def test_output_survives_a_narrow_encoding_and_escapes_control_characters(monkeypatch):
    buffer = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer, "cp1252", newline="\n", write_through=True))
    configure_streams()
    print_lines("é 正 \x1b[2J")
    assert buffer.getvalue() == b"\xe9 \\u6b63 \\x1b[2J\n"


def test_a_policy_may_lie_in_the_data_directory_but_not_replace_annotations(tmp_path):
    af.Policy.uniform([af.image.Invert()], 1).save(tmp_path / "policy.json")
    check_outputs([tmp_path], [tmp_path / "policy.json", tmp_path / "new.json"])
    (tmp_path / "annotations.json").write_text('{"images": []}')
    with pytest.raises(af.AugfitError, match="overwrite the input"):
        check_outputs([tmp_path], [tmp_path / "annotations.json"])
