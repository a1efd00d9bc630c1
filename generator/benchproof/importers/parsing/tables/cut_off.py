"""Tells a file that was cut inside its very last value from one that was only saved with no last line break."""

from statistics import median

from benchproof.errors import InputError
from benchproof.importers.parsing.tables.grid import TableLine
from benchproof.text.numerals import Mark, describe, is_numeral, read_numeral

_ROWS_TO_JUDGE = 200


def refuse_cut_value(name: str, body: list[TableLine], mark: Mark | None) -> None:
    """The file ends with the last cell of `body`. Only the cells above that one can show that it lacks something."""
    number, last = body[-1]
    above = [cells[len(last) - 1] for _, cells in body[-_ROWS_TO_JUDGE:-1] if len(cells) >= len(last)]
    if _looks_cut(last[-1], [cell for cell in above if cell], mark or "point"):
        raise InputError(
            f"{name}:{number}: the file ends in {describe(last[-1])} with no line break, and looks cut short. "
            "If that value is whole, end the line."
        )


def _looks_cut(cell: str, above: list[str], mark: Mark) -> bool:
    if not is_numeral(cell):
        return cell not in above and any(other.startswith(cell) for other in above)
    if cell.endswith((".", ",")):
        return True
    numbers = [other for other in above if is_numeral(other)]
    if not numbers or cell in numbers or len(cell) >= max(len(numbers[-1]), median(map(len, numbers))):
        return False
    value, previous = read_numeral(cell, mark), read_numeral(numbers[-1], mark)
    if value is None or previous is None:
        return False
    # A value that lost a digit before its decimal mark is a tenth of what it was, or less.
    is_far = not previous.value / 2 <= value.value <= previous.value * 2
    return is_far and (value.resolution or 0) >= abs(value.value) / 1000
