"""Episodes of consecutive steps, and how to tell when plain arrays are really episodes."""

from lejepa._episodes.episodes import Episodes, Rows, Steps, Window
from lejepa._episodes.overlap import Links, link_pairs
from lejepa._episodes.shapes import EpisodesLike, as_episodes

__all__ = [
    "Episodes",
    "EpisodesLike",
    "Links",
    "Rows",
    "Steps",
    "Window",
    "as_episodes",
    "link_pairs",
]
