import numpy as np

from learnfit.core.long_tables import build_long_table

LABELS = [{"participant": ["a", "b"], "model": "rw"}, {"parameter": ["alpha", "beta"]}]
VALUES = {"estimate": np.array([[1, 2], [3, 4]]), "fixed": np.array([False, True])}


def test_rows_are_in_row_major_order_and_values_are_broadcast():
    assert build_long_table(LABELS, VALUES).to_dict("list") == {
        "participant": ["a", "a", "b", "b"],
        "model": ["rw"] * 4,
        "parameter": ["alpha", "beta", "alpha", "beta"],
        "estimate": [1, 2, 3, 4],
        "fixed": [False, True, False, True],
    }


def test_mask_selects_rows():
    table = build_long_table(LABELS, VALUES, mask=np.array([[False, True], [True, False]]))
    assert table.to_numpy().tolist() == [["a", "rw", "beta", 2, True], ["b", "rw", "alpha", 3, False]]
