import numpy as np
import pytest

from learnfit.inference import transforms
from tests.language.helpers import bind_to_frame

LOW, HIGH = np.array([0.0, -2.0]), np.array([1.0, 50.0])
Z = np.array([[-4.0, 0.0], [0.5, 3.0]])


def test_both_forms_of_the_jacobian_match_finite_differences():
    expected = (
        transforms.from_logits(Z + 1e-6, LOW, HIGH) - transforms.from_logits(Z - 1e-6, LOW, HIGH)
    ) / 2e-6
    values = transforms.from_logits(Z, LOW, HIGH)
    assert transforms.compute_jacobian(Z, LOW, HIGH) == pytest.approx(expected)
    assert transforms.scale_by_jacobian(np.full(2, 3), values, LOW, HIGH) == pytest.approx(3 * expected)


def test_compiled_transform_matches_numpy_and_is_inverted_by_unconstrain(bandit):
    bound_model = bind_to_frame(bandit["trials"], "bandit")
    values = transforms.constrain_parameters(bound_model, Z)
    assert values == pytest.approx(transforms.from_logits(Z, *transforms.get_free_bounds(bound_model)))
    assert transforms.unconstrain_parameters(bound_model, values) == pytest.approx(Z)


def test_values_at_a_bound_or_missing_have_a_finite_logit(bandit):
    bound_model = bind_to_frame(bandit["trials"], "bandit")
    z = transforms.unconstrain_parameters(bound_model, np.array([1.0, np.nan]))
    assert z == pytest.approx([np.log(9999), 0])
