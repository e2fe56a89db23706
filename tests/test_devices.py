"""Training and scoring on a device without float64, against the same on the CPU."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import lejepa
from tests.sigreg.support import assert_near, value_and_gradient


def results(device):
    z = lejepa.World().sample(600, np.random.default_rng(0))
    h = (0.9 * z + 0.1 * z.square()).to(device)
    found = [*value_and_gradient(lejepa.LeJEPALoss(whitened=True, seed=0), h)]
    found += [
        lejepa.certify(h[0], h[1], 0.95).epsilon,
        lejepa.recovery(z[0].to(device), h[0]).error,
    ]
    actions, noise = z.double().view(2, 10, 60, 2)
    episodes = (actions + noise.flip(0)).cumsum(1)
    for data in (
        {"world": "spiral", "batch_size": 64},
        {"pairs": (z[0], z[1]), "dim": 2},
        {"episodes": episodes, "actions": actions, "dim": 2, "predictor": "linear"},
        {"episodes": episodes, "actions": actions, "dim": 2, "predictor": "mlp"},
    ):
        run = lejepa.train(**data, steps=2, depth=1, device=str(device))
        assert run.encoder.device.type == device.type
        found.append(run.history["loss"][0])
    return [torch.as_tensor(value).cpu() for value in found]


def test_a_device_without_float64_trains_and_certifies():
    if not hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this torch cannot emulate a device")
    command, root = [sys.executable, "-m", "tests.test_devices"], Path(__file__).parents[1]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    from tests.emulated_device import DEVICE, Emulation

    with Emulation():
        emulated = results(DEVICE)
    assert_near(emulated, results(torch.device("cpu")), 1e-3)
