"""Random streams that belong to a unit of work, so that results do not depend on batching."""

from hashlib import blake2b

import numpy as np


def create_random_stream(seed: int, *key: str | int) -> np.random.Generator:
    """Return the generator of the unit of work `key`, as in `create_random_stream(seed, "agent", 3)`.

    `key` is hashed into the generator's seed, so editing a string in it changes seeded results.
    """
    digest = blake2b("\0".join(map(str, (seed, *key))).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))
