"""The default recipes for episodes: one for each kind of predictor."""

import math
from dataclasses import replace
from typing import Any

from lejepa._training.recipe import Recipe
from lejepa._training.recipes import pairs_recipe
from lejepa.encoders import image_axis

# Larger images are shrunk to at most this many pixels a side.
_LARGEST_SIDE = 64
# Vectors of more features than this are not asked to be kept whole.
_MOST_RECONSTRUCTED = 256


def image_settings(shape: tuple[int, ...], is_bytes: bool, dim: int) -> dict[str, Any]:
    """The settings that differ for images, or none if one frame of this shape is no image.

    Floats with two axes may as well be a list of points, so they need an axis of channels.
    """
    axis = image_axis(shape)
    if axis is None or not (is_bytes or len(shape) > 2):
        return {}
    sides = shape[axis:][:2]
    shrink = min(math.ceil(max(sides) / _LARGEST_SIDE), min(sides) // 8)
    network = {"architecture": "cnn", "shrink": shrink, "width": max(64, 2 * dim)}
    return network | {"batch_size": max(128, 8 * dim), "restarts": 1, "trial_steps": 0}


def episodes_recipe(
    name: str,
    predictor: str,
    shape: tuple[int, ...],
    dim: int,
    pairs: tuple[int, int],
    settings: dict[str, Any],
) -> Recipe:
    """The named recipe for steps of `shape`, and so many training and validation `pairs`."""
    settings = settings | {"predictor": predictor}
    if name == "paper" or predictor == "none":
        return pairs_recipe(name, dim, *pairs, settings)
    images = settings.get("architecture") == "cnn"
    settings = {"batch_size": max(512, 4 * dim), "restarts": 1, "trial_steps": 0} | settings
    if predictor == "linear":
        return pairs_recipe(name, dim, *pairs, settings)
    recipe = pairs_recipe(name, dim, *pairs, {"objective": "lejepa"} | settings)
    guarded = len(shape) == 1 and shape[0] <= _MOST_RECONSTRUCTED and not images
    changes = {
        "depth": 3,
        "predictor_width": max(64, min(4 * dim, 512)),
        "reconstruction": float(guarded and recipe.batch_size >= 4 * dim),
    }
    if recipe.objective == "lejepa" and recipe.whitened_alignment:
        # A state that lies on a curved surface cannot be Gaussian, and a stronger pull crumples it.
        changes["lamb"] = 1e-5
        # But images need one at first, or the outputs settle on whatever is easiest to see.
        changes["extra_lamb"] = 3e-3 if len(shape) > 1 else 0.0
    return replace(recipe, **{k: v for k, v in changes.items() if k not in settings})  # type: ignore[arg-type]
