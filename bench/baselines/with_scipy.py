"""The signal workloads in SciPy, which uses one thread."""

import sys
from typing import Any

from protocol import Simulation, need, returning, serve_call

numpy = need("numpy")
signal = need("scipy.signal")


def thinned(samples: Any, taps: Any, step: int) -> Any:
    return signal.upfirdn(taps, samples, down=step)[: -(len(samples) // -step)]


def fm(iq: Any, channel: Any, voice: Any) -> Any:
    narrow = thinned(iq, channel, 5)
    turn = numpy.zeros(len(narrow), numpy.float32)
    turn[1:] = numpy.angle(narrow[1:] * narrow[:-1].conj())
    return thinned(turn, voice, 4)


def prepare(workload: str, arguments: dict[str, Any]) -> list[Simulation]:
    if workload == "fm":
        return [returning(lambda: fm(**arguments))]
    x, taps = arguments.values()
    return [
        returning(lambda: signal.convolve(x, taps)[: len(x)]),
        returning(lambda: signal.oaconvolve(x, taps)[: len(x)]),
    ]


if __name__ == "__main__":
    serve_call(sys.argv[1:], prepare)
