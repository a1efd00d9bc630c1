from collections import Counter
from itertools import pairwise, permutations

import pytest

from benchproof.measure.run.plan import williams_order


@pytest.mark.parametrize("variants", range(2, 8))
def test_each_variant_follows_every_other_equally_often(variants):
    times = 1 + variants % 2
    orders = [williams_order(variants, number) for number in range(1, variants * times + 1)]
    assert Counter(pair for order in orders for pair in pairwise(order)) == dict.fromkeys(
        permutations(range(variants), 2), times
    )
    assert Counter(order[0] for order in orders) == dict.fromkeys(range(variants), times)
