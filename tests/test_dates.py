from datetime import date

import pytest

from benchproof.text.dates import date_of_cell, date_of_name

TODAY = date(2026, 2, 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("2025-11-01/runs/2026_01_05/c8.json", "2026-01-05"),
        ("vllm-infqps-m-20260105-235012.json", "2026-01-05T23:50:12"),
        ("20260105_0010.json", "2026-01-05T00:10:00"),
        ("20260105_1024_128.json", "2026-01-05"),
        ("260105_103000.json", "2026-01-05T10:30:00"),
        ("run_1767571200.json", "2026-01-05T00:00:00Z"),
        ("5th January 2026.csv", "2026-01-05"),
        ("05.01.2026.csv", "2026-01-05"),
        ("2026-01/a.json", "2026-01-01"),
        ("sglang_1229_100_1024.jsonl", "2025-12-29"),
        ("jan5.json", "2026-01-05"),
        ("2048_10_16.json", None),
        ("marlin_8.json", None),
        ("0.10.1/llama-3.1-8b.json", None),
    ],
)
def test_a_name_gives_its_last_date(name, expected):
    spelt = date_of_name(name, "", TODAY)
    assert (spelt and spelt.read(None)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-01-05 23:50:00+01:00", "2026-01-05T23:50:00+01:00"),
        ("1/19/26 1:05 PM", "2026-01-19T13:05:00"),
        ("05-Jan-26", "2026-01-05"),
        ("1/5/26", None),
        ("week 3", None),
        ("12.5", None),
    ],
)
def test_a_cell_is_a_date_only_as_a_whole(text, expected):
    spelt = date_of_cell(text, TODAY)
    assert (spelt and spelt.read(None)) == expected
