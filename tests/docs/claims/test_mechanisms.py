def test_the_check_finds_the_trace_and_the_true_rule(page):
    example = page.find_example("learnfit.simulate")
    assert example.stdout.startswith("The lead of bandit:rw_asym does not survive")
    robustness = example.variables.result.summary["robustness"]
    assert (robustness["mechanisms"], robustness["winner"]) == (["trace"], "bandit:rw")
    assert all(f"`{key}`" in page.path.read_text() for key in robustness)


def test_the_family_supports_the_trace_alone(page):
    table = page.find_example('"family"').variables.result["mechanisms"]
    assert table.loc[table["probability"] >= 0.9, "mechanism"].tolist() == ["trace"]
