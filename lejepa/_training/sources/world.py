"""Batches from a synthetic world."""

from collections.abc import Iterable, Iterator

from lejepa._training.sources.base import CALIBRATION_PAIRS, Batch, Stream, stream_rng
from lejepa.worlds import World


class WorldSource:
    """Fresh observations of a world. The latents never leave this class."""

    def __init__(self, world: World, seed: int, siblings: bool) -> None:
        self._world, self._seed, self._siblings = world, seed, siblings

    def training(self, steps: range, size: int, share: slice) -> Iterator[Batch]:
        return self._draw(Stream.TRAINING, steps, size, share, self._siblings)

    def validation(self, size: int) -> Iterable[Batch]:
        # Every step's loss is on fresh data already, so this only has to tell restarts apart.
        indices = range(max(2048 // size, 1))
        return self._draw(Stream.VALIDATION, indices, size, siblings=self._siblings)

    def calibration(self, size: int) -> Iterable[Batch]:
        return self._draw(Stream.CALIBRATION, range(CALIBRATION_PAIRS // 4096), 4096)

    def _draw(
        self,
        stream: Stream,
        indices: range,
        size: int,
        share: slice = slice(None),
        siblings: bool = False,
    ) -> Iterator[Batch]:
        for index in indices:
            rng = stream_rng(self._seed, stream, index)
            z, actions = self._world.steps(size, rng, siblings=siblings)
            yield Batch(self._world.observe(z[:, share]), actions)
