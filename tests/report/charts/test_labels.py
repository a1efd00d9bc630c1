"""Where the words beside a mark are put."""

import pytest

from benchproof.report.charts.labels import Area, Room
from benchproof.report.charts.layout import draw
from benchproof.report.charts.shapes import Axis, Lines, Series

SIZES = [(30, 10)]


@pytest.mark.parametrize(
    ("line", "crosses"),
    [
        (((-5, 5), (15, 5)), True),
        (((5, -5), (5, 15)), True),
        (((2, 2), (3, 3)), True),
        (((-5, 5), (-1, 5)), False),
        (((11, -5), (11, 15)), False),
        (((8, -5), (15, 2)), False),
    ],
)
def test_a_line_crosses_an_area_only_if_a_part_of_it_is_inside(line, crosses):
    assert Area(0, 0, 10, 10).is_crossed_by(*line) == crosses


def test_words_take_the_side_of_their_mark_that_its_line_leaves_free():
    room = Room(Area(0, 0, 200, 200), grid=[])
    room.add_line([(0, 150), (100, 100), (200, 80)])
    place = room.take((100, 100), SIZES, rings=1)
    assert (place.anchor, place.area.bottom < 100, place.leader) == ("right", True, None)


def test_in_a_crowd_words_move_away_with_a_line_to_their_mark_or_are_left_out():
    room = Room(Area(0, 0, 200, 200), grid=[])
    room.add_marks([(x, y) for x in range(80, 121, 10) for y in range(80, 121, 10)])
    assert room.take((100, 100), SIZES, rings=1) is None
    first, second = (room.take((100, 100), SIZES, rings=8) for _ in range(2))
    assert first.leader[0] == (100, 100)
    assert not first.area.meets(second.area)
    assert not first.area.meets(Area(80, 80, 120, 120))


def test_words_that_are_too_wide_for_a_gap_take_their_narrower_form():
    room = Room(Area(0, 0, 50, 200), grid=[])
    assert room.take((5, 100), [(60, 10), (30, 20)], rings=1).size == (30, 20)


def test_a_line_to_a_mark_crosses_no_other_line_if_it_can_help_it():
    room = Room(Area(0, 0, 200, 200), grid=[])
    room.add_line([(0, 90), (200, 90)])
    room.add_marks([(x, y) for x in range(0, 201, 10) for y in range(100, 141, 10)])
    assert room.take((100, 100), SIZES, rings=8).area.top > 140


def test_marks_in_one_place_share_their_tag():
    series = [
        Series(label=name, look=look, points=[(1, 5), (9, end)], tags=["one", "four"])
        for look, (name, end) in enumerate((("a", 2), ("b", 9)))
    ]
    drawn = draw(Lines(Axis("x"), Axis("y"), series), 520).inline
    assert (drawn.count(">one<"), drawn.count(">four<")) == (1, 2)
