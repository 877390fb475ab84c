"""Label tables, read as people save them: any separator or header case, with titles and empty rows."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ganformer.artifacts.tables import column_name
from ganformer.errors import UserError, require
from ganformer.progress import report

MAX_TABLE_BYTES = 256 << 20
HEADER_WITHIN = 50
FILE_COLUMNS = ("file", "filename", "file_name", "image", "path")
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-"}


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class LabelTable:
    """Every cell stays text, so identity 007 stays 007. The column of image names is called `file`."""

    source: str
    columns: list[str]
    rows: list[Row]

    def texts(self, column: str) -> list[str]:
        column = column_name(column)
        require(column in self.columns, f"{self.source} has no column {column!r}; it has {', '.join(self.columns)}")
        return [row.cells[column] for row in self.rows]

    def categories(self, column: str) -> list[str]:
        """Without regard to case; empty where there is none."""
        return ["" if text.casefold() in MISSING else text.casefold() for text in self.texts(column)]

    def numbers(self, column: str) -> list[float]:
        """NaN where there is none. A comma is a decimal mark, unless it could as well group thousands."""
        texts = [text.replace("\N{MINUS SIGN}", "-") or "nan" for text in self.categories(column)]
        with_comma = [text for text in texts if "," in text]
        ambiguous = all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text) for text in with_comma)
        numbers = []
        for row, text in zip(self.rows, texts, strict=True):
            where = f"{self.source}, line {row.line}: {column} {text!r}"
            require(
                not (ambiguous and "," in text),
                f"{where} could be a fraction or thousands; write it with a point or plain",
            )
            try:
                numbers.append(float(text.replace(",", ".")))
            except ValueError:
                raise UserError(f"{where} is not a number") from None
            require(not math.isinf(numbers[-1]), f"{where} is not finite")
        return numbers

    def for_images(self, names: Iterable[str]) -> "LabelTable":
        """The table with each `file` spelled as among `names`. Rows for other images are counted, and left out."""
        exact = set(names)
        whole = defaultdict(set)
        tails = defaultdict(set)
        for name in exact:
            whole[_endings(name)[0]].add(name)
            for ending in _endings(name):
                tails[ending].add(name)
                tails[ending.rpartition(".")[0]].add(name)
        rows: dict[str, Row] = {}
        absent = []
        for row in self.rows:
            given = row.cells["file"]
            endings = _endings(row.cells["file"])
            # In order: as written, in another spelling, with part of the path or the suffix left off, with more path.
            guesses = [exact & {given}, whole[endings[0]], tails[endings[0]], *(whole[end] for end in endings[1:])]
            found: set[str] = next(filter(None, guesses), set())
            where = f"{self.source}, line {row.line}"
            if not found:
                absent.append(f"{where}: there is no image {given!r}")
                continue
            require(len(found) == 1, f"{where}: {given!r} could be any of {len(found)} images; give its folder too")
            cells = row.cells | {"file": min(found)}
            earlier = rows.setdefault(cells["file"], Row(row.line, cells))
            require(earlier.cells == cells, f"{where}: {given!r} has other labels on line {earlier.line}")
        if absent:
            require(rows, f"{absent[0]}, and no other row matches either")
            report(f"{absent[0]} ({len(absent):,} such rows, left out)")
        return LabelTable(self.source, self.columns, list(rows.values()))


def _endings(name: str) -> list[str]:
    """A path and its shorter tails, as Windows, macOS and Linux would all agree on them."""
    parts = PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/")).parts
    return ["/".join(parts[start:]) for start in range(len(parts)) if parts[start] != "/"] or ["?"]


def stylegan_table(content: dict[str, Any], source: str) -> LabelTable | None:
    """The classes in the dataset.json of StyleGAN's tool, as a column called label."""
    labels = content.get("labels")
    if not labels:
        return None
    pairs = isinstance(labels, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in labels)
    require(pairs, f"{source} must list its labels as [file, class] pairs")
    rows = [Row(place, {"file": str(name), "label": str(label)}) for place, (name, label) in enumerate(labels, start=1)]
    return LabelTable(source, ["file", "label"], rows)


def read_label_table(path: Path) -> LabelTable:
    with path.open("rb") as file:
        return parse_label_table(file.read(MAX_TABLE_BYTES + 1), str(path))


def parse_label_table(data: bytes, source: str) -> LabelTable:
    require(len(data) <= MAX_TABLE_BYTES, f"{source} is larger than {MAX_TABLE_BYTES >> 20} MiB")
    try:
        return _parse(data.decode("utf-8-sig").replace("\0", ""), source)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{source}, line {line}: this is not UTF-8 text; save the table as CSV UTF-8") from error
    except csv.Error as error:
        raise UserError(f"{source} is not a readable table: {error}") from error


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield reader.line_num, [cell.strip() for cell in cells]


def _parse(text: str, source: str) -> LabelTable:
    """The header is the first row with a file column beside others, under whichever separator finds one first."""
    headers = [
        (line, -len(cells), separator, list(map(column_name, cells)))
        for separator in ",;\t|"
        for line, cells in itertools.islice(_records(text, separator), HEADER_WITHIN)
        if sum(map(bool, cells)) > 1 and set(map(column_name, cells)) & set(FILE_COLUMNS)
    ]
    require(headers, f"{source} has no header row with a column called file")
    header_line, _, separator, columns = min(headers)
    columns[columns.index(next(name for name in FILE_COLUMNS if name in columns))] = "file"
    named = [name for name in columns if name]
    require(len(set(named)) == len(named), f"{source}, line {header_line}: a column name is repeated")
    rows = []
    for line, cells in _records(text, separator):
        if line <= header_line or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        require(not any(cells[len(columns) :]), f"{source}, line {line}: more cells than the header has columns")
        row = {name: cell for name, cell in itertools.zip_longest(columns, cells, fillvalue="") if name}
        require(row["file"], f"{source}, line {line}: the file cell is empty")
        if column_name(row["file"]) not in FILE_COLUMNS:  # Joined files repeat their header.
            rows.append(Row(line, row))
    require(rows, f"{source} has no rows below its header")
    return LabelTable(source, named, rows)
