"""Conversion of labelled arrays to long-format tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def build_long_table(
    axis_labels: Sequence[Mapping[str, Any] | pd.DataFrame],
    values: Mapping[str, np.ndarray],
    mask: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return a table with one row for each element of the arrays in `values`, in row-major order.

    `axis_labels` has an entry for each axis: columns with one label for each index along that axis. The
    arrays in `values` are broadcast to those axes. If `mask` is given, only its true elements become rows.
    """
    label_frames = [pd.DataFrame(labels) for labels in axis_labels]
    shape = tuple(len(frame) for frame in label_frames)
    indices = np.nonzero(np.broadcast_to(True if mask is None else mask, shape))
    columns = {
        name: labels.array.take(index)
        for frame, index in zip(label_frames, indices, strict=True)
        for name, labels in frame.items()
    }
    columns |= {name: np.broadcast_to(array, shape)[indices] for name, array in values.items()}
    return pd.DataFrame(columns, copy=False)
