"""The results store: one JSON Lines file for each suite."""

import json
from pathlib import Path

type Record = dict[str, object]


class ResultStore:
    def __init__(self, directory: Path, suite_name: str) -> None:
        self._path = directory / f"{suite_name}.jsonl"

    def read_records(self) -> list[Record]:
        if not self._path.exists():
            return []
        return [json.loads(line) for line in self._path.read_text().splitlines()]

    def select_pending(self, cells: list[Record]) -> list[Record]:
        """Return the cells that no stored record covers."""
        records = self.read_records()
        return [cell for cell in cells if not any(cell.items() <= record.items() for record in records)]

    def append_record(self, record: Record) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write(json.dumps(record) + "\n")
