"""What the scripts share. It imports only the standard library, so that `--help` is quick."""

import argparse
import time
from collections.abc import Callable, Mapping


def read_arguments(description: str, *allowed: str) -> list[str]:
    """Answer `--help`, or return the command line's words, which must be among `allowed`.

    Each script calls this before its slow imports.
    """
    usage = " ".join(["%(prog)s [-h]", *(f"[{word}]" for word in allowed)])
    parser = argparse.ArgumentParser(usage=usage, description=description)
    _, words = parser.parse_known_args()
    if unknown := [word for word in words if word not in allowed]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return words


def best_seconds(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contender's fastest round. They take turns, since a machine's speed drifts."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            started = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - started)
    return best


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def report(what: str, ratio: float, target: float) -> None:
    print(f"{what}: {ratio:.2f}× (target {target:g}×: {verdict(ratio >= target)})")
