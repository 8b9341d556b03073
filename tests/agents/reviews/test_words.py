import pytest

from yahtzee_agents.reviews.choices import amount


@pytest.mark.parametrize(
    ("size", "words"),
    [(0, "0.0"), (12.34, "12.3"), (0.096, "0.1"), (0.094, "0.09"), (0.00097, "0.001")],
)
def test_a_small_amount_has_one_digit_even_if_it_rounds_up(size, words):
    assert amount(size) == words
