"""Synthetic worlds: a law of latents z, a transition z → z′, and an observer x = g(z).

The set-up follows Klindt, LeCun and Balestriero (arXiv 2605.26379).
"""

from lejepa.worlds._observers import MIXINGS, coupling
from lejepa.worlds._transitions import Steps
from lejepa.worlds._world import LATENTS, OBSERVERS, TRANSITIONS, World

__all__ = ["LATENTS", "MIXINGS", "OBSERVERS", "TRANSITIONS", "Steps", "World", "coupling"]
