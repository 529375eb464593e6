"""A workbench for NPU design."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from systola.config import NPUConfig
    from systola.errors import SystolaError
    from systola.explore.front import pareto_front
    from systola.explore.store import read_sweep
    from systola.explore.sweep import sweep
    from systola.npu import NPU, RunResult
    from systola.report.html.dataflows import dataflows
    from systola.report.notebook import display
    from systola.report.probe import probe
    from systola.report.roofline import roofline
    from systola.report.timeline import write_timeline
    from systola.report.validation import validate
    from systola.sim.array import SystolicArray
    from systola.sim.mac import MACUnit
    from systola.sim.memory import Memory
    from systola.workload import load_workload

__all__ = [
    "NPU",
    "MACUnit",
    "Memory",
    "NPUConfig",
    "RunResult",
    "SystolaError",
    "SystolicArray",
    "dataflows",
    "display",
    "load_workload",
    "pareto_front",
    "probe",
    "read_sweep",
    "roofline",
    "sweep",
    "validate",
    "write_timeline",
]

_HOMES = {
    "MACUnit": "sim.mac",
    "Memory": "sim.memory",
    "NPU": "npu",
    "NPUConfig": "config",
    "RunResult": "npu",
    "SystolaError": "errors",
    "SystolicArray": "sim.array",
    "display": "report.notebook",
    "dataflows": "report.html.dataflows",
    "load_workload": "workload",
    "pareto_front": "explore.front",
    "probe": "report.probe",
    "read_sweep": "explore.store",
    "roofline": "report.roofline",
    "sweep": "explore.sweep",
    "validate": "report.validation",
    "write_timeline": "report.timeline",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, so that a command loads only what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'systola' has no attribute {name!r}")
    return getattr(import_module(f"systola.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
