"""What went wrong in a run on a user's data, in plain words."""

from collections.abc import Iterator

from lejepa._training.rollout import Rollout
from lejepa._training.run import Run

# An error that is at least this share of a baseline's is no better than the baseline.
_NO_BETTER = 0.9
# Errors under this share of the variance are too small for their ratios to matter.
_NEGLIGIBLE = 1e-3


def findings(run: Run) -> tuple[str, ...]:
    if run.rollout is None:
        return ()
    return (*_learned_nothing(run, run.rollout), *_overfitted(run, run.rollout))


def _learned_nothing(run: Run, rollout: Rollout) -> Iterator[str]:
    error, unchanged, shuffled = rollout.error, rollout.unchanged, rollout.shuffled_actions
    if not error[0] < _NO_BETTER:
        yield (
            "The run learned nothing: on held-out data, the next embedding is predicted no better "
            "than by its mean. Check that the steps are in order and close enough in time."
        )
    elif run.config.episodes and unchanged[-1] < _NEGLIGIBLE:
        yield (
            "The run learned nothing about change: the embedding hardly moves within an episode. "
            "It may show only what is fixed in each, such as a goal or a background. If the state "
            "moves this slowly, raise the lag."
        )
    elif shuffled and all(a >= _NO_BETTER * b for a, b in zip(error, shuffled, strict=True)):
        yield (
            "The run learned nothing about the actions: those of other steps predict as well. "
            "Check that the action of a step is the one that leads to the next step, and stack "
            "frames if one step does not show the speeds."
        )


def _overfitted(run: Run, rollout: Rollout) -> Iterator[str]:
    error, trained = rollout.error[0], rollout.training_error
    advice = "More data, or a smaller width or dim, will do better."
    if error > max(2 * trained, trained + _NEGLIGIBLE) or error > trained + 0.1:
        yield (
            f"The run overfitted: the error of one transition is {error:.2g} on held-out data, and "
            f"{trained:.2g} on the training data. {advice}"
        )
        return
    steps, kept = run.history["step"], run.kept_step or 0
    best, recipe = steps.index(kept), run.config.recipe
    losses, validation = run.history["loss"], run.history["validation_loss"]
    if (
        steps[-1] - kept > recipe.steps / 2
        and validation[-1] - validation[best] > 0.1 * abs(validation[best])
        and losses[-1] < losses[best]
    ):
        yield (
            f"The run overfitted after step {kept:,}: the validation loss rose while the training "
            f"loss fell, so the weights of that step were kept. {advice}"
        )
