from typing import Any


def score_embedding(test, config) -> dict[str, Any]:
    return {}
