import numpy as np
import pandas as pd
import pytest

from augfit.table.column_inference import infer_column
from augfit.table.model_features import fit_feature_converter

AMOUNTS = np.linspace(-1500, 250_000, 100).round(2)
DATES = pd.date_range("2020-01-01", periods=100)


def format_european(amount):
    return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "format_amount",
    [
        "{:.2f}".format,
        "${:,.2f}".format,
        "¥{:,.2f}".format,
        "{:.2f} kr".format,
        "USD {:,.2f}".format,
        "{:.2f} m²".format,
        "{:.2f}km/h".format,
        "{:.2f}%".format,
        format_european,
        lambda amount: f"{amount:,.2f}".replace(",", "\N{NO-BREAK SPACE}").replace("-", "\N{MINUS SIGN}"),
        lambda amount: f"({-amount:,.2f})" if amount < 0 else f"{amount:,.2f}",
        lambda amount: f"(£{-amount:,.2f})" if amount < 0 else f"£{amount:,.2f}",
        lambda amount: f"{-amount:.2f}-" if amount < 0 else f"{amount:.2f}",
    ],
)
def test_formatted_amounts_are_parsed_to_their_values(format_amount):
    column, values = infer_column("amount", pd.Series(map(format_amount, AMOUNTS)))
    assert column.kind == "numeric"
    np.testing.assert_allclose(values, AMOUNTS)


@pytest.mark.parametrize("note", ["unknown", "<0.5", "12O", "n/a"])
def test_a_note_among_numbers_is_missing(note):
    _, values = infer_column("amount", pd.Series([note, *map(str, AMOUNTS)]))
    np.testing.assert_allclose(values, [np.nan, *AMOUNTS])


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y"])
def test_formatted_dates_are_parsed_to_seconds(date_format):
    column, values = infer_column("day", pd.Series(["TBD", *DATES.strftime(date_format)]))
    assert column.kind == "date"
    np.testing.assert_array_equal(values, [np.nan, *(date.timestamp() for date in DATES)])


@pytest.mark.parametrize(
    ("name", "levels", "repeat_count", "expected"),
    [
        ("x", [f"{index % 12 + 1:02d}/03/{2000 + index}" for index in range(25)], 4, "categorical"),
        ("x", [f"{index:03d}" for index in range(25)], 4, "categorical"),
        ("x", [f"{'V' if code % 10 == 0 else ''}{code}" for code in range(100, 200)], 3, "categorical"),
        ("x", [f"{index} {'kg' if index % 2 else 'lb'}" for index in range(25)], 4, "categorical"),
        ("x", [f"store {index}" for index in range(40)], 20, "categorical"),
        ("x", [f"CUST{index}" for index in range(150)], 20, "identifier"),
        ("x", [f"{index}@example.org" for index in range(150)], 20, "identifier"),
        ("CustomerID", list(range(0, 400, 7)), 20, "identifier"),
        ("account number", list(range(0, 400, 7)), 20, "identifier"),
        ("paid", list(range(0, 400, 7)), 20, "numeric"),
        ("plan_id", [1, 2, 3], 20, "ordinal"),
    ],
)
def test_codes_and_repeated_identifiers_are_told_from_numbers(name, levels, repeat_count, expected):
    assert infer_column(name, pd.Series(levels * repeat_count))[0].kind == expected


def test_model_features_use_the_types_of_the_training_rows():
    training = pd.DataFrame({"id": range(100), "amount": map("${:,.2f}".format, AMOUNTS), "day": DATES})
    training["plan"], training["visits"] = ["a", "b"] * 50, [0, 1, 2, 3] * 25
    test = pd.DataFrame([[7, "($12.50)", pd.Timestamp("2024-03-05 09:00"), "new", 9]], columns=training.columns)
    converter = fit_feature_converter(training)
    *numbers, plan, visits = converter.convert_frame(test).iloc[0].tolist()
    assert numbers == [-12.5, 1709629200, 1, 3, 5, 9]
    assert visits == 9
    assert plan not in converter.convert_frame(training).iloc[:, -2].tolist()
