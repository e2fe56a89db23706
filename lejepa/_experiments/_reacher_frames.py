"""Frames of a two-joint arm on a grid of angles, and the cache that holds the rendered ones.

An image shows an angle only modulo 2π, so one grid serves every seed and every law of the angles.
The cache is the one thing that an experiment writes. Deleting it loses only the rendering time.
"""

import os
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import numpy.typing as npt

Frames: TypeAlias = npt.NDArray[np.uint8]
Angles: TypeAlias = npt.NDArray[np.float64]

PIXELS = 64


@dataclass(frozen=True)
class Grid:
    """The centres of side × side cells that tile all pairs of angles.

    Attributes:
        look: "full" is dm_control's own, and "plain" is that without shadows and reflections, which
            take most of the time. "sketch" is a stand-in drawn by NumPy, for testing the code.
    """

    side: int
    look: Literal["sketch", "plain", "full"]

    @property
    def angles(self) -> Angles:
        """The angles of the shoulder and the wrist in each frame, between −π and π."""
        ticks = (np.arange(self.side) + 0.5) * (2 * np.pi / self.side) - np.pi
        return np.stack(np.meshgrid(ticks, ticks, indexing="ij"), -1).reshape(-1, 2)

    def nearest(self, angles: npt.ArrayLike) -> npt.NDArray[np.int64]:
        """The index of the frame that is nearest to each pair of angles, modulo 2π."""
        turns = np.asarray(angles) / (2 * np.pi) + 0.5
        cells = np.floor(turns * self.side).astype(np.int64) % self.side
        return cells[..., 0] * self.side + cells[..., 1]

    def frames(self) -> Frames:
        """All the frames, of shape (side², 64, 64, 3)."""
        return _sketch(self.angles) if self.look == "sketch" else _cached(self)


def _simulator_versions() -> str:
    if not all(map(util.find_spec, ("dm_control", "platformdirs"))):
        raise OSError("reacher needs dm_control; run pip install 'lejepa-companion[reacher]'")
    return "-".join(map(metadata.version, ("dm_control", "mujoco")))


def _cached(grid: Grid) -> Frames:
    versions = _simulator_versions()
    import filelock
    import platformdirs

    folder = platformdirs.user_cache_path("lejepa", ensure_exists=True)
    path = Path(folder, f"reacher-{grid.side}-{grid.look}-{versions}.npy")
    # Cells that start together wait here, while the first renders on all the cores.
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            unfinished = path.with_suffix(".partial.npy")
            np.save(unfinished, _render_in_parallel(grid))
            unfinished.replace(path)
    return np.load(path, mmap_mode="c")


def _render_in_parallel(grid: Grid) -> Frames:
    from joblib import cpu_count
    from joblib.externals.loky import ProcessPoolExecutor

    # Other processes also keep OSMesa's LLVM apart from Numba's. Each renders on one thread.
    env = {"MUJOCO_GL": os.environ.get("MUJOCO_GL", "osmesa"), "LP_NUM_THREADS": "0"}
    shares = np.array_split(grid.angles, min(cpu_count(), grid.side))
    with ProcessPoolExecutor(len(shares), env=env) as pool:
        return np.concatenate(list(pool.map(_render, shares, [grid.look] * len(shares))))


def _render(angles: Angles, look: str) -> Frames:
    """The task `hard` of dm_control's reacher from camera 0, with the target at (0.1, 0.1)."""
    try:
        from dm_control import mujoco, suite

        environment = suite.load("reacher", "hard")
        environment.reset()  # This gives the target its size.
        physics = environment.physics
        camera = mujoco.Camera(physics, PIXELS, PIXELS, camera_id=0)
    except (ImportError, AttributeError, RuntimeError, OSError) as error:
        # Without its library, PyOpenGL raises any of these, and never names what is missing.
        raise OSError(
            f"dm_control cannot render with MUJOCO_GL={os.environ['MUJOCO_GL']} ({error}); "
            f"osmesa needs the OSMesa library, which on Debian is the package libosmesa6"
        ) from None
    physics.named.model.geom_pos["target", :2] = 0.1
    flags = dict.fromkeys(("shadow", "reflection", "skybox"), False) if look == "plain" else None
    frames = np.empty((len(angles), PIXELS, PIXELS, 3), np.uint8)
    for frame, pose in zip(frames, angles, strict=True):
        physics.data.qpos[:] = pose
        physics.forward()
        frame[:] = camera.render(render_flag_overrides=flags)
    physics.free()
    return frames


def _sketch(angles: Angles) -> Frames:
    """A blob at the elbow, one at the fingertip and one at the shoulder, each in its own colour."""
    links = 0.45 * np.exp(1j * angles.cumsum(1))
    joints = np.pad(links.cumsum(1), ((0, 0), (0, 1)))
    ticks = np.linspace(-1, 1, PIXELS)
    distances = np.abs((ticks - 1j * ticks[:, None])[..., None] - joints[:, None, None])
    return (255 * np.exp(-((distances / 0.2) ** 2))).astype(np.uint8)
