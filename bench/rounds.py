"""Times the sides of a comparison in turn, and sums up their ratios."""

import statistics
from collections.abc import Callable
from typing import Any

from sides import milliseconds


def alternate(sides: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in sides}
    for number in range(rounds):
        # The order turns round, so that a machine that slows down or speeds up favours neither side.
        for name in list(sides)[:: -1 if number % 2 else 1]:
            times[name].append(sides[name]())
    return times


def summary(theirs: list[float], ours: list[float]) -> dict[str, Any]:
    ratios = [their / our for their, our in zip(theirs, ours, strict=True)]
    return {
        "seconds": statistics.median(theirs),
        "rounds": theirs,
        "ratio": statistics.median(ratios),
        "ratios": ratios,
    }


def ratio_text(found: dict[str, Any]) -> str:
    if "skipped" in found:
        return str(found["skipped"])
    spread = f"{min(found['ratios']):.2f}-{max(found['ratios']):.2f}"
    return f"{found['ratio']:.2f}x ({spread}), {milliseconds(found['seconds'])}"
