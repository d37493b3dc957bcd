import pytest

from pipeline.decoding.length import choose_exponent


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [
        ({1.0: 1.03}, 1.0),
        ({1.0: 0.96, 1.4: 1.01}, 1.32),
        ({1.0: 0.9, 1.4: 0.98, 2.0: 1.02}, 1.7),
        ({1.0: 0.8, 1.4: 0.85, 2.0: 0.9}, 2.0),
        ({1.0: 0.9, 1.4: 0.9}, 1.0),
    ],
)
def test_the_exponent_is_the_least_that_makes_translations_long_enough(ratios, expected):
    assert choose_exponent(ratios.pop) == expected
    assert not ratios
