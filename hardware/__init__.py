"""VM sizes and GPUs as data, with look-ups. SOURCES.md says where each fact comes from."""

import csv
from collections.abc import Iterator
from pathlib import Path


def table(name: str) -> Iterator[list[str]]:
    with Path(__file__).with_name(name).open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        next(rows)
        yield from rows
