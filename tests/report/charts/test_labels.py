"""Where the words beside a mark are put."""

import pytest

from benchproof.report.charts.labels import Area, Room

SIZE = (30, 10)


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
    place = room.take((100, 100), SIZE, rings=1)
    assert (place.anchor, place.area.bottom < 100, place.leader) == ("right", True, None)


def test_in_a_crowd_words_move_away_with_a_line_to_their_mark_or_are_left_out():
    room = Room(Area(0, 0, 200, 200), grid=[])
    room.add_marks([(x, y) for x in range(80, 121, 10) for y in range(80, 121, 10)])
    assert room.take((100, 100), SIZE, rings=1) is None
    first, second = (room.take((100, 100), SIZE, rings=8) for _ in range(2))
    assert first.leader[0] == (100, 100)
    assert not first.area.meets(second.area)
    assert not first.area.meets(Area(80, 80, 120, 120))
