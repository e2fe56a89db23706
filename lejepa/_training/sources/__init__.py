"""Where training gets its batches.

Each step has a random stream of its own, so a resumed run, and each rank of several, sees exactly
the batches that one unbroken process would.
"""

from lejepa._training.sources.base import Batch, Source, Stream, stream_rng, stream_seed

__all__ = ["Batch", "Source", "Stream", "stream_rng", "stream_seed"]
