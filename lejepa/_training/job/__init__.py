"""Training jobs, from the user's arguments to a scored run."""

from lejepa._training.job.base import Job
from lejepa._training.job.episodes import EpisodesJob
from lejepa._training.job.pairs import PairsJob
from lejepa._training.job.world import WorldJob

__all__ = ["EpisodesJob", "Job", "PairsJob", "WorldJob"]
