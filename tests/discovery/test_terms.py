"""Term parsing, the term library, tied forms and equation formatting."""

import ast

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import learnfit
from learnfit import InputError
from learnfit.data.prepare import prepare
from learnfit.data.read import read_frame
from learnfit.discovery.base_model import build_base_model_template
from learnfit.discovery.equation_formatting import build_factored_sum, format_latex, format_weighted_sum
from learnfit.discovery.equation_forms import build_equation, build_form
from learnfit.discovery.preparation import build_search
from learnfit.discovery.reference_rules import find_reference_rule_terms
from learnfit.discovery.terms import parse_terms
from learnfit.language.expressions import evaluate_expression
from learnfit.language.syntax import parse_expression
from learnfit.modelling.resolve import merge_layouts
from learnfit_schemas.data import DataOptions
from learnfit_schemas.discover import DiscoveryOptions

RATINGS = learnfit.simulate("rating", participants=4, task={"name": "rating", "trials": 20})["trials"]


def build_search_from_terms(terms, model="rating", frame=RATINGS):
    options = DiscoveryOptions(terms=terms)
    template = build_base_model_template(model, add_choice_trace=True)
    parsed_terms = parse_terms(options, template)
    layout = merge_layouts([template.build_model(parsed_terms.combined_rule)])
    trials = prepare(read_frame(frame), layout, DataOptions())
    return build_search(options, template, parsed_terms, trials, seed=0)


def estimate_discovery(**fields):
    return learnfit.estimate({"kind": "discover", "data": {"dataset": RATINGS}} | fields)


@pytest.mark.parametrize(
    ("terms", "expected_update"),
    [
        (["Q", "r"], "alpha * (r - Q)"),
        (["Q", "r", "r*Q"], "alpha_pos * r * (1 - Q) + alpha_neg * (r - 1) * Q"),
        (["r", "Q**2"], "a * (r - Q**2)"),
        (["r*exp(-t/decay)", "Q*exp(-t/decay)"], "a * exp(-t / decay) * (r - Q)"),
        (["1", "Q", "r"], "a * r + b + c * Q"),
    ],
)
def test_tied_form_has_no_update_when_the_value_equals_its_target(terms, expected_update):
    library = build_search_from_terms(terms).library
    form = build_form(library, range(len(terms)), should_tie=True)
    assert build_equation(library, form).rule.update == expected_update


def test_terms_are_merged_only_if_they_are_proportional_on_the_data():
    terms = ["r**2", "Q", "r", "2*Q", "r*(1-r)"]
    library = build_search_from_terms(terms).library
    assert [term.text for term in library.terms] == ["Q", "r"]
    assert library.exclusion_reasons["r**2"] == "is the same as `r` on these data"
    # In this model a target is a learned value, so r**2 differs from r. Choices cannot identify a constant.
    choices = learnfit.simulate("two_step", participants=3, task={"name": "two_step", "trials": 60})["trials"]
    library = build_search_from_terms(["1", *terms], "two_step", choices).library
    assert [term.text for term in library.terms] == ["r**2", "Q", "r", "r*(1-r)"]


def test_catalogue_rules_are_recognised_by_their_terms():
    search = build_search_from_terms(None)
    terms_by_rule = {
        name: {search.library.terms[index].text for index in term_indices}
        for name, term_indices in find_reference_rule_terms(search.library).items()
    }
    assert terms_by_rule == {
        "rw": {"Q", "r"},
        "rw_asym": {"Q", "r", "r*Q"},
        "rw_decay": {"r*exp(-t/decay)", "Q*exp(-t/decay)"},
        "qqw": {"r", "Q**2"},
    }


@pytest.mark.parametrize(
    ("fields", "spec_path", "message_pattern"),
    [
        ({"terms": ["r", "Q^2"]}, "terms.1", "powers with \\*\\*"),
        ({"terms": ["r", "q"]}, "terms.1", "Did you mean 'Q'"),
        ({"terms": ["r", "exp(-t/lam)"]}, "terms.1", "term_parameters"),
        ({"terms": ["log(r)"]}, "terms.0", "not finite"),
        ({"terms": ["1/(t-1)"]}, "terms.0", "not finite"),
        ({"terms": ["__import__('os')"]}, "terms.0", "finite numbers"),
        ({"terms": ["[Q, r]"]}, "terms.0", "single value"),
        ({"terms": ["sigma*Q"]}, "terms.0", "not 'sigma'"),
        ({"terms": ["rating"]}, "terms", "not known until"),
        ({"terms": ["0"]}, "terms", "always 0"),
        ({"term_parameters": {"k": {"bounds": [0, 1]}}}, "term_parameters", "No term uses the parameter 'k'"),
        ({"sindy": {}}, "", "need"),
        ({"model": "rating_logit", "method": "sindy"}, "method", "SINDy needs"),
        ({"model": "rating_kalman"}, "model", "no rule to find"),
        ({"model": {"model": "rating", "parameters": {"alpha": {"fixed": 0.1}}}}, "model", "replaces"),
        ({"data": {"dataset": RATINGS.head(40)}}, "data", "at least 3 participants"),
    ],
)
def test_invalid_spec_is_rejected_during_planning(fields, spec_path, message_pattern):
    with pytest.raises(InputError, match=message_pattern) as error_info:
        estimate_discovery(**fields)
    assert error_info.value.place.startswith(spec_path)


EXPRESSIONS = st.recursive(
    st.sampled_from(["Q", "r", "t", "decay", "1", "0.5", "2"]),
    lambda operands: st.one_of(
        st.builds(
            "({} {} {})".format, operands, st.sampled_from(["+", "-", "*", "/", "**", ">", "and"]), operands
        ),
        st.builds("({}({}))".format, st.sampled_from(["exp", "log", "abs", "tanh", "-", "not "]), operands),
        st.builds("({} if {} else {})".format, operands, operands, operands),
    ),
    max_leaves=6,
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.one_of(EXPRESSIONS, st.text("Qrt01 .,e()[]*/+-=<#\n\\é", max_size=12), st.text(max_size=8)))
def test_arbitrary_term_text_is_accepted_or_raises_input_error(text):
    try:
        cost = estimate_discovery(terms=["r", text])
    except InputError:
        return
    assert cost.trials == len(RATINGS)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([1, -1, 0.5, -2]), EXPRESSIONS), min_size=1, max_size=3))
def test_formatting_an_equation_preserves_its_value(summands):
    weights = [weight for weight, _ in summands]
    trees = [parse_expression(text) for _, text in summands]
    point = {"Q": np.array([0.3, 0.8]), "r": np.array([1.0, 0.25]), "t": 2.0, "decay": 1.5}
    with np.errstate(all="ignore"):
        expected = sum(
            weight * np.asarray(evaluate_expression(tree, point), float)
            for weight, tree in zip(weights, trees, strict=True)
        )
    expanded_text = format_weighted_sum(zip(weights, trees, strict=True))
    factored_text = ast.unparse(build_factored_sum(weights, trees))
    for text in (expanded_text, factored_text):
        tree = parse_expression(text)
        if np.isfinite(expected).all():
            assert np.allclose(evaluate_expression(tree, point), expected)
        assert format_latex(tree).count("{") == format_latex(tree).count("}")


def test_latex_formats_greek_letters_powers_and_fractions():
    tree = parse_expression("alpha_pos * (r - Q**2) - 2e-05 * exp(-t / big_n)")
    assert format_latex(tree) == (
        r"\alpha_{\mathrm{pos}} \, \left(r - {Q}^{2}\right) - "
        r"2 \times 10^{-5} \, \operatorname{exp}\left(\frac{-t}{\mathrm{big\_n}}\right)"
    )
