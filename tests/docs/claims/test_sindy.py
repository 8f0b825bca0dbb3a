import pytest


def test_noisy_delta_rule_raters_give_the_delta_rule_at_their_rate(page):
    terms = page.find_example("learnfit.discover").variables.found["terms"]
    assert terms.set_index("term")["coefficient"].to_dict() == pytest.approx({"r": 0.2, "Q": -0.2}, abs=0.02)
