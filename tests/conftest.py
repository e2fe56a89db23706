import json
import subprocess
import sys
from dataclasses import dataclass

import pytest
import torch

from lejepa._cli.app import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refusal(self):
        """The one line that bad input gets."""
        assert self.status == 2, self.out + self.err
        (line,) = self.err.splitlines()
        return line


@pytest.fixture
def cli(capsys):
    """Run a `lejepa` command line in this process."""

    def call(*args):
        capsys.readouterr()
        status = run([str(arg) for arg in args])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def torchrun():
    """Run a `lejepa` command line on two ranks."""

    def call(*args):
        launcher = "torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
        command = [sys.executable, "-m", *launcher.split(), "-m", "lejepa", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return call


@pytest.fixture
def set_threads():
    """`torch.set_num_threads`, undone after the test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
