"""A backtest as a table with a row per point."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from detectors.core.durations import SECOND
from detectors.core.errors import OutvoteError
from detectors.core.events import incident_id
from detectors.core.points import Rows
from detectors.core.verdicts import NO_INCIDENT, Change
from training.evaluation.backtest import Backtest
from training.sources.tabular.delimited import escape_formula
from training.sources.tabular.sql import database, explained, literal

if TYPE_CHECKING:
    import pandas as pd

STANDARD_OUTPUT = "-"
_FORMATS = {
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".parquet": "FORMAT parquet",
    ".jsonl": "FORMAT json",
    ".ndjson": "FORMAT json",
}


def copy_options(path: Path) -> str:
    """How DuckDB is to write this file. Ask before the work, as an unknown suffix is an error."""
    name = ".csv" if str(path) == STANDARD_OUTPUT else path.name.lower()
    for suffix, options in _FORMATS.items():
        if name.endswith(suffix):
            return options
        if name.endswith(f"{suffix}.gz") and suffix != ".parquet":
            return f"{options}, COMPRESSION gzip"
    raise OutvoteError(f"cannot tell how to write {path}: end its name in .csv, .tsv, .parquet or .jsonl, or give -")


def write_output(backtest: Backtest, path: Path) -> None:
    options = copy_options(path)
    columns, texts = _columns(backtest)
    cells = {name: f"nullif(\"{name}\", 'nan'::DOUBLE)" if c.dtype.kind == "f" else name for name, c in columns.items()}
    cells["timestamp"] = "epoch_ms(timestamp)::TIMESTAMPTZ"
    if "parquet" not in options:
        fraction = ".%g" if (columns["timestamp"] % SECOND).any() else ""
        cells["timestamp"] = f"strftime(epoch_ms(timestamp), '%Y-%m-%dT%H:%M:%S{fraction}Z')"
    if "csv" in options:
        texts["series"] = [escape_formula(name) for name in texts["series"]]
    with database() as opened, explained(f"cannot write {path}"):
        opened.connection.register("points", columns)
        for name, choices in texts.items():
            opened.connection.execute(f"SET VARIABLE {name} = $1::VARCHAR[]", [list(choices)])
            cells[name] = f"nullif(getvariable('{name}')[{name} + 1], '')"
        target = opened.scratch / "output" if str(path) == STANDARD_OUTPUT else path.absolute()
        selected = ", ".join(f'{cell} AS "{name}"' for name, cell in cells.items())
        opened.connection.execute(f"COPY (SELECT {selected} FROM points) TO {literal(target)} ({options})")
        if str(path) == STANDARD_OUTPUT:
            with target.open("rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer)


def as_frame(backtest: Backtest) -> "pd.DataFrame":
    import pandas as pd

    columns, texts = _columns(backtest)
    columns["timestamp"] = pd.DatetimeIndex(columns["timestamp"].astype("datetime64[ms]"), tz="UTC")
    for name, choices in texts.items():
        columns[name] = pd.array([*choices], "str").take(columns[name])
    frame = pd.DataFrame(columns, copy=False)
    return frame.assign(incident=frame.incident.where(frame.incident != ""))


def number_incidents(backtest: Backtest) -> tuple[Rows, list[str]]:
    """For each point, an index into the incidents' ids in order of opening. The first id is empty, for no incident."""
    verdicts, names = backtest.verdicts, backtest.points.names
    opening = verdicts[np.flatnonzero(verdicts.change == Change.OPENED)]
    keys = list(zip(opening.rows.tolist(), opening.incident.tolist(), strict=True))
    numbers = {key: number for number, key in enumerate(keys, 1)}
    inside = np.flatnonzero(verdicts.incident != NO_INCIDENT)
    codes = np.zeros(len(verdicts), np.int32)
    codes[inside] = [
        numbers[key] for key in zip(verdicts.rows[inside].tolist(), verdicts.incident[inside].tolist(), strict=True)
    ]
    return codes, ["", *(incident_id(names[row], opened_at) for row, opened_at in keys)]


def _columns(backtest: Backtest) -> tuple[dict[str, Any], dict[str, Sequence[str]]]:
    """The columns in order, and for those of text, the texts that their numbers stand for."""
    verdicts = backtest.verdicts
    ballots, voters = verdicts.voters()
    incidents, ids = number_incidents(backtest)
    columns = {
        "series": verdicts.rows,
        "timestamp": verdicts.times,
        **{name: getattr(verdicts, name) for name in ("value", "expected", "lower", "upper", "score")},
        "votes": ballots,
        "anomaly": verdicts.anomaly.astype(np.int8),
        "alert": verdicts.alert.astype(np.int8),
        "incident": incidents,
        "rate": verdicts.rate.astype(np.int8),
    }
    return columns, {"series": backtest.points.names, "votes": voters, "incident": ids}
