"""The three ways to print a job's counts. `named` is whether the user named any file."""

import json
import sys
from collections.abc import Iterable
from typing import Any

from tokenwell_server.cli.counting.job import Job
from tokenwell_server.cli.counting.tally import PERCENTILES
from tokenwell_server.cli.output import note, printable


def like_wc(job: Job, named: bool) -> None:
    total = job.totals[0].tokens
    if named:
        rows = [(file.path, file.tokens[0]) for file in job.counted]
        for path, tokens in rows + [("total", total)] * (len(rows) + len(job.failed) != 1):
            print(f"{tokens:>{len(str(total))}} {printable(path)}")
    else:
        print(total)
    _list_excesses(job)


def as_table(job: Job, named: bool) -> None:
    """A column for each model. Names come last, as in wc, so that no name can upset the columns."""
    totals, percentiles = job.totals, [total.percentiles() for total in job.totals]
    rows = [_row("", "records", (printable(tokenizer.alias) for tokenizer in job.tokenizers))]
    if named:
        rows += [_row(printable(file.path), file.records, file.tokens) for file in job.counted]
    rows.append(_row("total", totals[0].records, (total.tokens for total in totals)))
    if totals[0].records > 1:
        rows.append(_row("mean", "", (f"{total.mean:.1f}" for total in totals)))
        rows += [_row(name, "", (each[name] for each in percentiles)) for name in PERCENTILES]
    if job.limit is not None:
        rows.append(_row(f"over {job.limit}", "", (total.over(job.limit) for total in totals)))

    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    for *cells, label in rows:
        print("  ".join([*map(str.rjust, cells, widths), label]).rstrip())
    _list_excesses(job)
    for tokenizer, total in zip(job.tokenizers, totals, strict=True):
        if total.reasons:
            note(f"{tokenizer.alias}'s counts are estimates: {', '.join(sorted(total.reasons))}.")


def as_json(job: Job, named: bool) -> None:
    """The first model's figures stand at the top too."""
    models = [_figures(job, model, named) for model in range(len(job.tokenizers))]
    report = {**models[0], "models": models, "failed": job.failed}
    report |= {"skipped": job.ledger.foreign, "skipped_records": job.ledger.bad}
    # The last list is written as it is read, since it can be too long to hold.
    sys.stdout.write(json.dumps({**report, "over": []}).removesuffix("]}"))
    for index, excess in enumerate(job.excesses):
        sys.stdout.write(", " * bool(index) + json.dumps(excess._asdict()))
    print("]}")


def _figures(job: Job, model: int, named: bool) -> dict[str, Any]:
    tokenizer, total = job.tokenizers[model], job.totals[model]
    return {
        "model": tokenizer.name,
        "alias": tokenizer.alias,
        "total_tokens": total.tokens,
        "records": total.records,
        "mean": round(total.mean, 2),
        "percentiles": total.percentiles(),
        "exact": not total.reasons,
        "reasons": sorted(total.reasons),
        "records_over": 0 if job.limit is None else total.over(job.limit),
        "files": [
            {"path": file.path, "tokens": file.tokens[model], "records": file.records}
            for file in job.counted
            if named
        ],
    }


def _row(label: str, records: object, by_model: Iterable[object]) -> list[str]:
    return [str(records), *map(str, by_model), label]


def _list_excesses(job: Job) -> None:
    for path, line, model, tokens in job.excesses:
        place, by = path if line is None else f"{path}:{line}", tokens - (job.limit or 0)
        print(printable(f"{place}: {tokens} tokens in {model}, {by} over"))
