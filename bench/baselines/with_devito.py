"""The workloads as Devito operators, with OpenMP, Devito's default optimisations and its autotuned block shapes.

Under mpirun, DEVITO_MPI names its way of exchanging halos.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import survey
from protocol import AMBIENT, CAP, GX, GY, GZ, WAVE_WEIGHTS, Simulation, need, serve

devito = need("devito")
numpy = need("numpy")

WAVES = ("wave3d", "shot")


def neighbours(u: Any, axes: Any, distance: int = 1) -> Any:
    return sum(u.subs(axis, axis + side * distance * axis.spacing) for axis in axes for side in (-1, 1))


def edge_copies(u: Any) -> list[Any]:
    """Fills the outermost cells of a padded grid from their neighbours."""
    t = u.grid.stepping_dim
    y, x = u.grid.dimensions
    height, width = u.grid.shape
    rows = [devito.Eq(u[t, to, x], u[t, source, x]) for to, source in ((0, 1), (height - 1, height - 2))]
    return rows + [devito.Eq(u[t, y, to], u[t, y, source]) for to, source in ((0, 1), (width - 1, width - 2))]


def equations(workload: str, u: Any, given: Any) -> list[Any]:
    axes = u.grid.dimensions
    if workload in WAVES:
        curvature = 3 * WAVE_WEIGHTS[0] * u + sum(WAVE_WEIGHTS[r] * neighbours(u, axes, r) for r in range(1, 5))
        return [devito.Eq(u.forward, 2 * u - u.backward + 0.1 * given * curvature)]
    if workload == "hotspot":
        flow = GY * (neighbours(u, axes[:1]) - 2 * u) + GX * (neighbours(u, axes[1:]) - 2 * u)
        value = u + CAP * (given + flow + GZ * (AMBIENT - u))
        return [*edge_copies(u), devito.Eq(u.forward, value, subdomain=u.grid.interior)]
    alpha = {"jacobi1d": 1 / 3, "heat2d": 0.2, "heat3d": 0.1}[workload]
    return [devito.Eq(u.forward, u + alpha * (neighbours(u, axes) - 2 * len(axes) * u), subdomain=u.grid.interior)]


def sparse(name: str, grid: Any, points: list[survey.Point], times: int) -> Any:
    coordinates = numpy.array(points, numpy.float32)
    return devito.SparseTimeFunction(name=name, grid=grid, npoint=len(points), nt=times, coordinates=coordinates)


def tuned(operator: Any, **bounds: int) -> Callable[[], None]:
    """The call, with the block shape that Devito's search finds fastest, and with no Python left in it to time."""
    arguments = operator.arguments(autotune=("aggressive", "preemptive"), **bounds)

    def call() -> None:
        operator.cfunction(*(arguments[parameter.name] for parameter in operator.parameters))

    return call


def on_all_ranks(simulation: Simulation, comm: Any) -> Simulation:
    """The clock starts when all ranks are ready, and stops when all are done."""

    def then_wait(work: Callable[[], None]) -> None:
        work()
        comm.Barrier()

    reset, run = partial(then_wait, simulation.reset), partial(then_wait, simulation.run)
    return Simulation(reset, run, simulation.result, reports=comm.rank == 0)


def prepare(workload: str, field: Any, given: Any, steps: int) -> Simulation:
    devito.configuration["language"] = "openmp"
    devito.configuration["log-level"] = "ERROR"
    rim = 1 if workload == "hotspot" else 0
    order = 2 if workload in WAVES else 1
    start = numpy.pad(field, rim)
    grid = devito.Grid(shape=start.shape, extent=tuple(extent - 1 for extent in start.shape), dtype=numpy.float32)
    u = devito.TimeFunction(name="u", grid=grid, time_order=order, space_order=4 if workload in WAVES else 1)
    coefficient = devito.Function(name="given", grid=grid, space_order=0)
    coefficient.data[:] = numpy.pad(given, rim)
    first = order - 1
    updates = equations(workload, u, coefficient)
    records = []
    if workload == "shot":
        sources = sparse("sources", grid, survey.sources(field.shape), first + steps + 1)
        receivers = sparse("receivers", grid, survey.receivers(field.shape), first + steps + 1)
        sources.data[first : first + steps] = numpy.array(survey.wavelet(steps))[:, None]
        updates += sources.inject(field=u.forward, expr=sources) + receivers.interpolate(expr=u.forward)
        records.append(receivers)
    operator = devito.Operator(updates)

    def reset() -> None:
        for level in range(order + 1):
            u.data[level] = start

    def result() -> Any:
        levels = u.data_gather(rank=0) if devito.configuration["mpi"] else u.data
        if grid.distributor.myrank > 0:
            return None
        last = numpy.asarray(levels[(first + steps) % (order + 1)])
        inside = last[tuple(slice(rim, rim + extent) for extent in field.shape)]
        traces = [numpy.asarray(record.data[first : first + steps]) for record in records]
        return numpy.concatenate([part.ravel() for part in (inside, *traces)])

    reset()
    simulation = Simulation(reset, tuned(operator, time_m=first, time_M=first + steps - 1), result)
    return on_all_ranks(simulation, grid.distributor.comm) if devito.configuration["mpi"] else simulation


if __name__ == "__main__":
    serve(sys.argv[1:], prepare)
