"""A trace as one HTML page that needs no network."""

import json
from typing import Any

import numpy as np

from systola.program.elements import Matrix
from systola.report.html.templates import compressed, templates
from systola.report.trace import summary
from systola.sim.trace.analysis import Analysis, tile_kinds
from systola.sim.trace.events import events_of
from systola.sim.trace.folding import INDICES
from systola.sim.trace.paths import Element


def trace_html(analysis: Analysis, cycle: int | None, element: Element | None) -> str:
    """The page opens at `cycle`, following `element`."""
    folding, recording = analysis.folding, analysis.recording
    tables = {
        "A": analysis.stimulus.a,
        "B": analysis.stimulus.b,
        "C": analysis.c,
        "weights": recording.weights,
        "activations": recording.activations,
        "sums": recording.sums,
        "shadows": recording.shadows,
        "outputs": recording.outputs,
        "totals": analysis.totals,
        "workCycles": analysis.work_cycles,
        "exitCycles": analysis.exit_cycles,
    }
    events = [
        [e.phase, e.busy_pes, e.loads, e.enters, summary.listed(e.leaves)]
        for e in events_of(analysis)
    ]
    trace = {
        "rows": folding.rows,
        "cols": folding.cols,
        "size": {axis: folding.size(axis) for axis in "mkn"},
        "axes": folding.axes,
        "indices": INDICES,
        "operands": folding.operands,
        "sumsStay": folding.sums_stay,
        "rowFolds": folding.row_folds,
        "folds": [
            {"row": f.rows.start, "col": f.cols.start, "rows": len(f.rows), "cols": len(f.cols)}
            for f in folding.folds()
        ],
        "cycle": analysis.busiest_cycle if cycle is None else cycle,
        "followed": element._asdict() if element else None,
        "events": compressed(json.dumps(events).encode()),
        "tables": {name: _table(values) for name, values in tables.items()},
    }
    environment = templates("systola.report.trace")
    return environment.get_template("page.html").render(
        title=summary.title(folding),
        details=summary.details(folding),
        findings=summary.findings(analysis),
        tiles=tile_kinds(folding),
        folding=folding,
        cycles=len(events),
        trace=trace,
    )


def _table(values: Matrix) -> dict[str, Any]:
    """Use the narrowest of JavaScript's typed arrays that changes no value."""
    exact = values.astype("<f8")
    with np.errstate(all="ignore"):
        narrowed = (exact.astype(kind) for kind in ("<i1", "<i2", "<i4", "<f4"))
        stored = next((n for n in narrowed if np.array_equal(n, exact, equal_nan=True)), exact)
    return {
        "type": f"{stored.dtype.name.title()}Array",
        "shape": values.shape,
        "bytes": compressed(stored.tobytes()),
    }
