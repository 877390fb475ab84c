import time

import pytest

from ganformer.artifacts.background import read_ahead


def test_reading_ahead_keeps_the_order_and_stays_within_its_lead():
    taken = []

    def items():
        for item in range(20):
            taken.append(item)
            yield item

    def square(item):
        time.sleep(0.002 * (item % 3))
        return item**2

    for place, result in enumerate(read_ahead(square, items(), ahead=4)):
        assert result == place**2
        assert len(taken) == min(place + 5, 20)


def test_a_readers_error_comes_in_its_turn():
    results = read_ahead(lambda item: 6 // item, [3, 0, 1], ahead=2)
    assert next(results) == 2
    with pytest.raises(ZeroDivisionError):
        next(results)
