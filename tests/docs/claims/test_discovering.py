import pytest


@pytest.fixture
def discovery(page):
    return page.find_example("found.summary").variables.found


def test_discovery_finds_the_terms_and_coefficients_of_the_generating_rule(page, discovery):
    assert discovery.summary["same_as"] == "qqw"
    assert discovery.summary["equation"] in page.find_example("found.summary").stdout
    terms = discovery["terms"].set_index("term")
    assert terms["coefficient"].to_dict() == pytest.approx({"r": 0.2, "Q**2": -0.4}, abs=0.02)
    assert terms["stability"].min() > 0.95


def test_candidates_are_sorted_best_first(discovery):
    scores = discovery["candidates"]["score"]
    assert len(scores) > 1
    assert scores.is_monotonic_increasing


def test_discovered_rule_simulates_in_another_model_at_the_discovered_values(page, discovery):
    agents = page.find_example("found.summary").variables.agents
    assert {"choice1", "state2", "choice2"} <= set(agents["trials"])
    means = agents["parameters"].groupby("parameter")["value"].mean()
    coefficients = discovery["terms"].set_index("term")["coefficient"]
    assert means["a"] == pytest.approx(coefficients["r"], abs=0.01)
    assert means["b"] == pytest.approx(-coefficients["Q**2"], abs=0.01)


def test_model_with_its_mechanisms_takes_the_discovered_rule_into_a_fit(page):
    example = page.find_example("curved.summary")
    assert "rating+report_mapping rw" in example.stdout
    assert {"alpha", "report_slope"} <= set(example.variables.fitted["parameters"]["parameter"])
