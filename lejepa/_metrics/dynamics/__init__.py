"""What an embedding does in time, with no assumptions about its world."""

from lejepa._metrics.dynamics.measure import dynamics
from lejepa._metrics.dynamics.result import Dynamics, TimeFinding

__all__ = ["Dynamics", "TimeFinding", "dynamics"]
