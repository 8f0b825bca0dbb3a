def test_run_meets_the_stated_convergence_criteria(page):
    result = page.find_example('method="mcmc"').variables.result
    assert result["group"]["r_hat"].max() <= 1.01
    assert result["group"][["ess_bulk", "ess_tail"]].to_numpy().min() >= 400
    assert result["loo"]["r_hat"].max() <= 1.05
    assert set(result["fits"]["converged"]) == {True}


def test_group_intervals_cover_the_means_of_the_simulated_parameters(page):
    variables = page.find_example('method="mcmc"').variables
    true_means = variables.study["parameters"].groupby("parameter")["value"].mean()
    intervals = variables.result["group"].query("term == 'mean'").set_index("parameter")
    for name in ("alpha", "beta"):
        assert intervals["lower"][name] < true_means[name] < intervals["upper"][name]


def test_elpd_loo_is_also_the_log_evidence(page):
    result = page.find_example('method="mcmc"').variables.result
    assert len(result["loo"]) == 20
    assert result["loo"]["elpd_loo"].tolist() == result["fits"]["log_evidence"].tolist()


def test_arviz_export_has_four_chains_of_group_and_participant_variables(page):
    tree = page.find_example("to_arviz").variables.posterior
    assert {"alpha.mean", "alpha.sd", "alpha"} <= set(tree["posterior"].data_vars)
    assert tree["posterior"]["alpha"].sizes["chain"] == 4
    assert tree["posterior"]["alpha"].sizes["participant"] == 20
    assert "log_likelihood" in tree.children
