"""Example counts and random inputs that the checks share."""

import numpy as np
import torch
from hypothesis import settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

EXAMPLES = 20

seeds = st.integers(0, 2**32 - 1)
rngs = seeds.map(np.random.default_rng)


def examples(count):
    """Run a check on `count` examples, and on 50 times as many in the thorough profile."""
    return settings(max_examples=count * settings.default.max_examples // EXAMPLES)


def normal(rng, *shape):
    """A float64 tensor of standard Gaussians."""
    return torch.from_numpy(rng.standard_normal(shape))


def orthogonal(rng, dim):
    """A uniformly random orthogonal matrix, in float64."""
    return torch.from_numpy(ortho_group.rvs(dim, random_state=rng))
