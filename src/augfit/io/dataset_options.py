"""How to read a dataset, where its files alone do not say."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from augfit.utils.errors import AugfitError

LayoutName = Literal["classes", "files", "masks", "yolo", "coco", "npz", "table"]
TaskName = Literal["classification", "multilabel", "regression", "segmentation", "detection"]
type SavedColumns = dict[str, str | list[str] | None]

DEFAULT_ENCODING = "utf-8-sig"


@dataclass(frozen=True)
class DatasetOptions:
    """The keywords of `open_dataset`, which are also options of every command that takes DATA."""

    target: tuple[str, ...] = ()
    group: str | None = None
    text: str | None = None
    spans: str | None = None
    files: str | None = None
    root: Path | None = None
    split: str | None = None
    layout: LayoutName | None = None
    task: TaskName | None = None
    sample_rate: int | None = None
    encoding: str = DEFAULT_ENCODING
    saved_columns: SavedColumns = field(default_factory=dict)
    """The columns that a policy or a model was fitted with. They serve for each role that has no column."""
    reads_labels: bool = True
    """False to read every item without its label, for prediction. A target column is then still no feature."""
    allows_ambiguous_labels: bool = False
    """True to read a cell such as "cat|dog" as one class, in place of asking for the task."""
    prefers_rows: bool = False
    """True if the transforms act on rows, so that a column of file names is only a feature."""
    reads_masks: bool = False
    """True to attach the masks of an .npz to its images, although the task is classification."""

    def __post_init__(self) -> None:
        for name, allowed in (("layout", get_args(LayoutName)), ("task", get_args(TaskName))):
            if getattr(self, name) not in (None, *allowed):
                raise AugfitError(f"{name} must be one of {', '.join(allowed)}, not {getattr(self, name)!r}.")
        if self.spans and not self.text:
            raise AugfitError("--spans needs --text, the column that the spans point into.")
        if self.sample_rate is not None and self.sample_rate < 1:
            raise AugfitError(f"sample_rate must be a positive number of samples a second, not {self.sample_rate}.")

    def get_columns(self) -> SavedColumns:
        """Return the column names as JSON data, for a policy or a model to store."""
        target = self.target[0] if len(self.target) == 1 else list(self.target) or None
        return {"target": target, "text": self.text, "spans": self.spans, "group": self.group, "files": self.files}

    def resolve_columns(self, has_column: Callable[[str], bool]) -> DatasetOptions:
        """Return these options with `saved_columns` filled in. A saved target or group that is absent is left out."""
        saved = {role: name for role, name in self.saved_columns.items() if isinstance(name, str)}
        saved_target = self.saved_columns.get("target") or []
        saved_targets = [saved_target] if isinstance(saved_target, str) else saved_target
        present = {role: name for role, name in saved.items() if has_column(name)}
        return replace(
            self,
            target=self.target or tuple(filter(has_column, saved_targets)),
            text=self.text or saved.get("text"),
            spans=self.spans or saved.get("spans"),
            group=self.group or present.get("group"),
            files=self.files or present.get("files"),
        )

    def check_applicable(self, subject: str, option_names: Collection[str], tasks: Collection[TaskName]) -> None:
        """Raise if an option outside `option_names`, or a task outside `tasks`, was given for `subject`."""
        for name in ("target", "group", "text", "spans", "files", "root", "split", "sample_rate"):
            if getattr(self, name) and name not in option_names:
                raise AugfitError(f"--{name.replace('_', '-')} does not apply to {subject}.")
        if self.task and self.task not in tasks:
            raise AugfitError(f"--task {self.task} does not apply to {subject}.")
