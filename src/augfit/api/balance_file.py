"""Oversample a table file, in memory or as a stream."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from augfit.io.parquet import ParquetStream
from augfit.io.source_rows import select_source_rows
from augfit.io.tables import TableFile, find_column, get_table_format, read_table, write_table
from augfit.table.manifest import SyntheticRowManifest, get_manifest_path, load_manifest, save_manifest
from augfit.table.oversampling.oversampler import Oversampler
from augfit.table.oversampling.training_set import compute_class_cap
from augfit.table.parsing import infer_text_format
from augfit.table.target import MAX_CLASSES
from augfit.utils.errors import AugfitError

# The copies of a chunk that exist between reading it and writing the rows that are made from it.
CHUNK_COPIES_IN_MEMORY = 8
BYTES_PER_MEGABYTE = 2**20
# A target of more distinct numbers than this is a measurement.
MAX_NUMBERED_CLASSES = 30


@dataclass(frozen=True, kw_only=True)
class BalanceJob:
    input_path: Path
    output_path: Path
    target: str
    class_size: int | None
    """The row count to fill smaller classes to. None is the size of the largest class."""
    kinds: Mapping[str, str]
    frozen: Sequence[str]
    records_path: Path | None
    report_path: Path | None
    memory_megabytes: int
    encoding: str


def balance_file(job: BalanceJob, sampler: Oversampler) -> list[str]:
    """Configure and fit `sampler`, write the outputs of `job`, and return notes for the user."""
    for path in filter(None, (job.output_path, job.records_path)):
        get_table_format(path)
    is_parquet = get_table_format(job.input_path) == "parquet" and job.input_path.is_file()
    stream = ParquetStream(job.input_path) if is_parquet else None
    chunk_bytes = job.memory_megabytes * BYTES_PER_MEGABYTE / CHUNK_COPIES_IN_MEMORY
    if stream and stream.row_count * stream.row_bytes > chunk_bytes:
        manifest, notes = _balance_stream(job, sampler, stream, max(1, int(chunk_bytes / stream.row_bytes)))
    else:
        manifest, notes = _balance_in_memory(job, sampler)
    save_manifest(job.output_path, manifest)
    row_count = manifest.real_row_count + len(manifest.source_rows)
    return [
        *notes,
        f"Wrote {row_count:,} rows to {job.output_path}. The first {manifest.real_row_count:,} are real, as "
        f"{get_manifest_path(job.output_path).name} records. Use the file to train only: a score on the added rows is "
        "too high, so `augfit compare` leaves them out.",
    ]


def _balance_in_memory(job: BalanceJob, sampler: Oversampler) -> tuple[SyntheticRowManifest, list[str]]:
    file = read_table(job.input_path, job.encoding)
    frame, notes = file.frame, list(file.notes)
    if previous := load_manifest(job.input_path):
        frame = frame.iloc[: previous.real_row_count]
        notes.append(f"Left out the {len(previous.source_rows):,} rows that an earlier run added.")
    target = find_column(frame, job.target)
    rows = select_source_rows(frame, target)
    _configure_sampler(sampler, job, file, rows.frame[target].value_counts())
    features, labels = sampler.fit_resample(rows.frame.drop(columns=target), rows.frame[target])
    resampled = _insert_target(features.copy(deep=False), labels, frame)

    # Unlabeled rows return to their original positions among the real rows.
    labeled_count = len(rows.frame)
    real_order = np.argsort(np.concatenate([rows.row_indices, rows.unlabeled.index]))
    output_indices = np.argsort(real_order)
    if len(rows.unlabeled):
        real_rows = pd.concat([resampled.iloc[:labeled_count], rows.unlabeled]).iloc[real_order]
        resampled = pd.concat([real_rows, resampled.iloc[labeled_count:]], ignore_index=True)
        notes.append(f"Passed {len(rows.unlabeled):,} unlabeled row(s) through to the output.")
    write_table(resampled, job.output_path, template=file)
    sources = output_indices[sampler.records_["source"].to_numpy()]
    if job.records_path:
        records = sampler.records_.assign(source=sources).reset_index()
        write_table(records.assign(row=records["row"] + len(rows.unlabeled)), job.records_path)
    if job.report_path:
        from augfit.report.tables import create_balance_page

        create_balance_page(sampler, features, labels).save(job.report_path)
    return SyntheticRowManifest(len(real_order), sources), [*rows.notes, *notes]


def _balance_stream(
    job: BalanceJob, sampler: Oversampler, stream: ParquetStream, chunk_size: int
) -> tuple[SyntheticRowManifest, list[str]]:
    if job.records_path or job.report_path or get_table_format(job.output_path) != "parquet":
        raise AugfitError(
            f"{job.input_path} needs over {job.memory_megabytes} MB, so it is streamed to Parquet, without --records "
            "or --report."
        )
    if load_manifest(job.input_path):
        raise AugfitError(f"{job.input_path} already holds synthetic rows. Balance the original table.")
    target = find_column(stream.preview.frame, job.target)
    counts = stream.count_classes(target, chunk_size, MAX_CLASSES)
    _configure_sampler(sampler, job, stream.preview, counts)
    cap = compute_class_cap(counts.to_numpy(), chunk_size)
    sample = stream.sample_rows(target, counts, cap, chunk_size, sampler.get_params()["random_state"])
    chunks = sampler.new_rows(sample.drop(columns=target), sample[target], counts.to_dict(), chunk_size)
    sources = []

    def generate_frames() -> Iterator[pd.DataFrame]:
        for features, labels in chunks:
            sources.append(sample.index.to_numpy()[sampler.records_["source"]])
            yield _insert_target(features, labels, sample)

    stream.write_with_new_rows(generate_frames(), job.output_path, chunk_size)
    notes = [*stream.notes, f"Streamed it, learning from a sample of {len(sample):,} rows."]
    return SyntheticRowManifest(stream.row_count, np.concatenate(sources)), notes


def _configure_sampler(sampler: Oversampler, job: BalanceJob, file: TableFile, class_counts: pd.Series) -> None:
    target = find_column(file.frame, job.target)
    kinds = dict.fromkeys(file.index_columns, "identifier")
    kinds |= {find_column(file.frame, name): kind for name, kind in job.kinds.items()}
    class_counts = class_counts[class_counts > 0]
    if kinds.pop(target, None) != "categorical":
        _check_discrete_labels(target, class_counts.index.to_series())
    features = file.frame.drop(columns=target)
    sampler.set_params(kinds=kinds, frozen=[find_column(features, name) for name in job.frozen])
    if job.class_size is not None:
        smaller_classes = class_counts.index[class_counts <= job.class_size]
        sampler.set_params(sampling_strategy=dict.fromkeys(smaller_classes, job.class_size))


def _check_discrete_labels(target: str, distinct_labels: pd.Series) -> None:
    """A file's text has no dtype that marks it as continuous, so its values must decide."""
    texts = distinct_labels.astype(str)
    value_format = infer_text_format(texts)
    if value_format is None or value_format.value_type != "number":
        return
    if len(texts) > MAX_NUMBERED_CLASSES or (value_format.parse_cells(texts) % 1 > 0).any():
        raise AugfitError(
            f"The target {target!r} looks continuous: it holds {len(texts):,} different numbers. Bin it into "
            f"classes, or pass --kind '{target}=categorical' if each number is a class."
        )


def _insert_target(features: pd.DataFrame, labels: pd.Series, template: pd.DataFrame) -> pd.DataFrame:
    features.insert(list(template.columns).index(labels.name), labels.name, labels)  # type: ignore[arg-type]
    return features
