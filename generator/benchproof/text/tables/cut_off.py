"""Tells a file that was cut inside its very last value from one that was only saved with no last line break."""

from benchproof.errors import InputError
from benchproof.text.numerals import Mark, describe, is_numeral, read_numeral
from benchproof.text.tables.grid import TableLine

_ROWS_TO_JUDGE = 200
_ROWS_FOR_A_HABIT = 3


def refuse_cut_value(name: str, body: list[TableLine], width: int, mark: Mark | None) -> None:
    """The file ends with the last row of `body`, which has `width` cells. Only the rows above can show a cut."""
    number, _ = body[-1]
    *above, row = ([*cells, *[""] * width][:width] for _, cells in body[-_ROWS_TO_JUDGE:])
    if _looks_cut(row, above, mark or "point"):
        ending = describe(row[-1]) if row[-1] else "an empty value"
        raise InputError(
            f"{name}:{number}: the file ends in {ending} with no line break, and looks cut short. "
            "If that row is whole, end the line."
        )


def _looks_cut(row: list[str], above: list[list[str]], mark: Mark) -> bool:
    cell, column = row[-1], [other[-1] for other in above]
    if cell in column:
        return False
    if not is_numeral(cell):
        return any(other.startswith(cell) for other in column)
    numbers = [other for other in above if is_numeral(other[-1])]
    sign = "." if mark == "point" else ","
    always_has_decimals = len(numbers) >= _ROWS_FOR_A_HABIT and all(sign in other[-1] for other in numbers)
    if cell.endswith((".", ",")) or (always_has_decimals and sign not in cell):
        return True
    # In a sweep, only the rows at the same load show how large the value should be.
    shared = [sum(a == b and is_numeral(a) for a, b in zip(row, other, strict=True)) for other in numbers]
    alike = (other[-1] for other, count in zip(numbers, shared, strict=True) if count == max(shared))
    return any(_lacks_digits(cell, other, mark) for other in alike if len(other) > len(cell))


def _lacks_digits(cell: str, longer: str, mark: Mark) -> bool:
    """A cut before the decimal mark leaves a tenth of a value or less. One after it matters only if few digits stay."""
    value, other = read_numeral(cell, mark), read_numeral(longer, mark)
    if value is None or other is None or value.resolution is None:
        return False
    if value.resolution < 1:
        return value.resolution > max(value.value / 10, other.resolution or 0)
    return value.value < other.value / 3
