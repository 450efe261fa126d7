"""The store's runs, results and series, as flat records for `pandas.DataFrame`."""

from __future__ import annotations

import json
import math
import subprocess
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Union

from . import _command

Record = dict[str, Any]
Conditions = Union[str, Sequence[str], Mapping[str, Any], None]

_RUN_FIELDS = (
    "id",
    "experiment",
    "state",
    "stopped_at",
    "seed",
    "seconds",
    "peak_memory_mib",
    "parent",
    "dir",
)
_ROW_FIELDS = ("experiment", "rank", "no_rank", "runs", "failed", "stopped", "mixed_code")


def runs(*names: str, where: Conditions = None, **selectors: Any) -> list[Record]:
    """A record for each run, with a field for each parameter and each metric.

    `names` are experiments or ids. `where` is `"val_acc<0.7"`, a list of such conditions, or
    `{"lr": [1e-4, 3e-4]}`. `selectors` are `state`, `stale`, `top`, `goal` and `select`, as for
    `stoker ls`. A mistake in them raises ValueError.
    """
    found = _ask("ls", names, [*_repeated("where", where), "--json"], selectors)
    metrics = [{name: float(value) for name, value in run["metrics"].items()} for run in found]
    return _joined(
        [{field: run[field] for field in _RUN_FIELDS} for run in found],
        params=[_params(run) for run in found],
        metrics=metrics,
    )


def results(
    *names: str, where: Conditions = None, against: Conditions = None, **selectors: Any
) -> list[Record]:
    """A record for each point, best first, with `NAME_mean`, `NAME_std` and `NAME_n`.

    It takes what `runs` takes, and `by`, `only` and `against` as `stoker results` does. With
    `against` there are also `NAME_diff`, `NAME_diff_low` and `NAME_diff_high`.

    With `rows` or `columns` it is the table of a paper: a record for each row, in which `NAME` is
    each column's. There are also `NAME_mark`, and `NAME_chosen_KEY` for each chosen setting.
    """
    flags = [*_repeated("where", where), *_repeated("against", against), "--json"]
    rows = _ask("results", names, flags, selectors)
    caveats = {own["message"]: own["hint"] for row in rows for own in row["caveats"]}
    for message, hint in caveats.items():
        if hint is not None:
            warnings.warn(f"{message}\nhint: {hint}", stacklevel=2)
    if rows and "cells" in rows[0]:
        return _joined([row["params"] for row in rows], cells=[_cells(row) for row in rows])
    return _joined(
        [{**{field: row[field] for field in _ROW_FIELDS}, **_statistics(row)} for row in rows],
        params=[{**row["params"], **row["chosen"], **row["fixed"]} for row in rows],
    )


def series(
    *names: str, where: Conditions = None, only: str | Iterable[str] = (), **selectors: Any
) -> list[Record]:
    """A record for each value of each run, with `metric`, `step`, `value` and the parameters.

    It takes what `runs` takes. `only` names the metrics.
    """
    wanted = {only} if isinstance(only, str) else set(only)
    found = _ask("ls", names, [*_repeated("where", where), "--with-series"], selectors)
    known = {name for _, own in found for name in own}
    if known and (unknown := wanted - known):
        raise ValueError(f"unknown metric {min(unknown)!r}: choose from {sorted(known)}")
    fields = ("id", "experiment", "state", "seed")
    blank = dict.fromkeys(["metric", "step", "value"])
    heads = _joined(
        [{**{field: run[field] for field in fields}, **blank} for run, _ in found],
        params=[_params(run) for run, _ in found],
    )
    return [
        {**head, "metric": name, "step": step, "value": float(value)}
        for head, (_, own) in zip(heads, found)
        for name, points in own.items()
        if not wanted or name in wanted
        for step, value in points
    ]


def _ask(command: str, names: Iterable[str], flags: list[str], options: Mapping[str, Any]) -> Any:
    words = [_command.executable(), command, *flags, *_command.flags(options), "--", *names]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    if done.returncode:
        said = done.stderr.strip().removeprefix("error: ")
        raise (ValueError if done.returncode == 2 else RuntimeError)(said)
    return json.loads(done.stdout)


def _repeated(flag: str, conditions: Conditions) -> list[str]:
    if isinstance(conditions, Mapping):
        return [f"--{flag}={key}={_command.spell(value)}" for key, value in conditions.items()]
    texts = [conditions] if isinstance(conditions, str) else conditions or []
    return [f"--{flag}={text}" for text in texts]


def _params(run: Record) -> Record:
    params = {**run["inherited"], **run["params"]}
    if params.get("seed") == run["seed"]:
        params.pop("seed", None)
    return params


def _statistics(row: Record) -> Record:
    fields: Record = {}
    for name, own in row["metrics"].items():
        fields.update(_numbers(name, own, row.get("differences", {}).get(name)))
    return fields


def _cells(row: Record) -> Record:
    fields: Record = {}
    for name, own in row["cells"].items():
        fields.update(_numbers(name, own, own["difference"]))
        fields[f"{name}_mark"] = own["mark"]
        fields.update({f"{name}_chosen_{key}": value for key, value in own["chosen"].items()})
    return fields


def _numbers(name: str, statistic: Record, difference: Record | None) -> Record:
    numbers = {"mean": statistic["mean"], "std": statistic["std"]}
    if difference:
        low, high = difference["interval"] or (None, None)
        numbers.update(diff=difference["mean"], diff_low=low, diff_high=high)
    floats = {part: math.nan if own is None else float(own) for part, own in numbers.items()}
    return {f"{name}_{part}": own for part, own in {**floats, "n": statistic["n"]}.items()}


def _joined(records: list[Record], **groups: list[Record]) -> list[Record]:
    """Adds each group's fields. A name that is taken becomes `GROUP.NAME`, in every record."""
    for group, additions in groups.items():
        taken = {name for record in records for name in record}
        for record, fields in zip(records, additions):
            record.update({f"{group}.{n}" if n in taken else n: v for n, v in fields.items()})
    return records
