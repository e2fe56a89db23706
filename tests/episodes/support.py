import numpy as np


def walks(episodes=6, steps=40, features=3, rho=0.99, seed=0):
    """Stationary Gaussian episodes of shape (episodes, steps, features)."""
    x = np.random.default_rng(seed).standard_normal((episodes, steps, features))
    for step in range(1, steps):
        x[:, step] = rho * x[:, step - 1] + (1 - np.square(rho)) ** 0.5 * x[:, step]
    return x


def steered(episodes=20, steps=30, seed=0):
    """States (E, T, 2) that follow x′ = 0.8x + 0.5a exactly, and their T − 1 actions."""
    rng = np.random.default_rng(seed)
    x, a = rng.standard_normal((episodes, steps, 2)), rng.uniform(-1, 1, (episodes, steps - 1, 2))
    for step in range(1, steps):
        x[:, step] = 0.8 * x[:, step - 1] + 0.5 * a[:, step - 1]
    return x, a


def numbered(lengths):
    """Episodes whose steps hold their own episode and step."""
    return [np.stack((np.full(n, e), np.arange(n)), 1).astype(float) for e, n in enumerate(lengths)]
