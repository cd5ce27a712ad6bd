import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def mixed_table():
    """A table with one column of every dtype and kind, and classes that `income` and `region` decide."""
    rng, row_count = np.random.default_rng(0), 300
    income = rng.gamma(4, 500, row_count).round(2)
    region = rng.choice(["north", "south", "NA"], row_count)
    is_measured = rng.random(row_count) < 0.8
    days = pd.to_timedelta(rng.integers(0, 900, row_count), "D")
    frame = pd.DataFrame(
        {
            "id": np.arange(1000, 1000 + row_count),
            "email": [f"user{index}@example.org" for index in range(row_count)],
            "income": income,
            "region": pd.Categorical(region, ["NA", "north", "south", "unused"]),
            "age": rng.integers(18, 90, row_count).astype(np.int16),
            "children": pd.array([None if index % 9 == 0 else index % 4 for index in range(row_count)], dtype="Int8"),
            "joined": pd.Timestamp("2020-01-01", tz="Europe/Oslo") + days,
            "postcode": [f"{code:05d}" for code in rng.integers(0, 120, row_count)],
            "member": rng.random(row_count) < 0.5,
            "measured": np.where(is_measured, "yes", "no"),
            "level": np.where(is_measured, rng.random(row_count), np.nan).astype(np.float32),
            "country": "NO",
            "empty": np.nan,
        }
    )
    labels = np.select([income > 3200, (income < 1400) & (region == "north")], ["rich", "thrifty"], "plain")
    return frame, pd.Series(labels, name="class")
