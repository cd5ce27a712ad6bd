"""Summarizes test errors of methods that share data sets and seeds."""

from collections.abc import Mapping, Sequence

import pandas as pd

type Comparisons = Mapping[str, Sequence[str]]
"""From a column's title to a method, followed by the baselines whose best it is compared with."""


def summarize_errors(records: pd.DataFrame, methods: Sequence[str], comparisons: Comparisons | None = None) -> str:
    """Return a Markdown table of mean errors with their standard deviation over seeds.

    A comparison gives the percentage of errors removed, on the seeds that have all of its methods. An error with eight
    views counts as the method "METHOD + views".
    """
    if "error_8_views" in records:
        with_views = records.assign(method=records["method"] + " + views", error=records["error_8_views"])
        records = pd.concat([records, with_views])
    errors = records.pivot_table("error", ["dataset", "seed"], "method", sort=False)
    table = errors[[method for method in methods if method in errors]].groupby("dataset", sort=False).agg(format_errors)
    table.loc["Mean"] = ""
    for title, (method, *baselines) in (comparisons or {}).items():
        means = errors.reindex(columns=[method, *baselines]).dropna().groupby("dataset").mean()
        removed = 100 * (1 - means[method] / means[baselines].min(axis=1))
        if len(removed):
            table[title] = pd.concat([removed, pd.Series({"Mean": removed.mean()})]).map("{:+.0f}%".format)
    if not comparisons:
        seed_means = errors.unstack("dataset").T.groupby("method").mean(skipna=False).T
        table.loc["Mean"] = seed_means.apply(format_errors)
    lines = [["", *table], ["---"] * (1 + table.shape[1]), *table.fillna("").itertuples()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_errors(errors: pd.Series) -> str:
    errors = errors.dropna()
    if len(errors) > 1:
        return f"{errors.mean():.1f} ± {errors.std():.1f} ({len(errors)})"
    return f"{errors.mean():.1f}" if len(errors) else ""
