"""False alarms and power of `diagnose`: python -m benchmarks.diagnose_calibration"""

import math

import numpy as np
from scipy.stats import ortho_group

import lejepa


def _sphere(rng, shape):
    x = rng.normal(size=shape)
    return x * math.sqrt(shape[1]) / np.linalg.norm(x, axis=1, keepdims=True)


def _student(degrees):
    return lambda rng, shape: rng.standard_t(degrees, shape) * math.sqrt(1 - 2 / degrees)


# Each has mean 0 and covariance I.
LAWS = {
    "±1": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
    "uniform": lambda rng, shape: rng.uniform(-math.sqrt(3), math.sqrt(3), shape),
    "Laplace": lambda rng, shape: rng.laplace(0, math.sqrt(0.5), shape),
    "Student-t, 5": _student(5),
    "Student-t, 20": _student(20),
    "sphere": _sphere,
}
SHAPES = [(64, 8), (2048, 64), (256, 1024), (4, 16), (500, 1), (65, 64), (4, 128, 16)]


def gaussian(rng, shape):
    """N(0, I). Along leading axes it gives views that correlate by 0.9."""
    x = rng.standard_normal(shape, np.float32)
    if len(shape) > 2:
        x = math.sqrt(0.1) * x + math.sqrt(0.9) * rng.standard_normal(shape[-2:], np.float32)
    return x


def null_p_values(shape, draws, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([lejepa.diagnose(gaussian(rng, shape)).p_value for _ in range(draws)])


def main():
    print("Share of 1,000 Gaussian draws with p ≤ 0.05, and with p ≤ 0.01")
    for shape in SHAPES:
        p = null_p_values(shape, 1000)
        print(f"{shape!s:14} {np.mean(p <= 0.05):.1%} {np.mean(p <= 0.01):.1%}", flush=True)

    print("Share of 100 draws at (2048, 512) that are rejected, and their mean SIGReg")
    rng = np.random.default_rng(1)
    for name, law in LAWS.items():
        for turned, turn in (
            ("as is", np.eye(512)),
            ("rotated", ortho_group.rvs(512, random_state=rng)),
        ):
            results = [lejepa.diagnose(law(rng, (2048, 512)) @ turn) for _ in range(100)]
            power, sigreg = np.mean([(not d.gaussian, d.sigreg) for d in results], axis=0)
            print(f"{name:14} {turned:8} {power:.0%} {sigreg:.3f}", flush=True)


if __name__ == "__main__":
    main()
