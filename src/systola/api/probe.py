"""`systola.probe`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from systola.report.files.probe import reading_documents
from systola.studies.probe.probes import Measurements, Progress, measure

if TYPE_CHECKING:
    import altair as alt
    import polars as pl


@dataclass(frozen=True, slots=True)
class ProbeResult(Measurements):
    @property
    def table(self) -> "pl.DataFrame":
        """A row for each reading."""
        import polars as pl

        return pl.DataFrame(reading_documents(self))

    @property
    def chart(self) -> "alt.VConcatChart":
        from systola.report.html.probe import probe_charts

        return probe_charts(self)

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return self.chart._repr_mimebundle_()


def probe(*names: str, quick: bool = False, progress: Progress | None = None) -> ProbeResult:
    """Measure this computer: any of matmul, cache, layout, simd and bandwidth, or else all."""
    found = measure(names, quick=quick, progress=progress)
    return ProbeResult(found.host, found.quick, found.array_bytes, found.readings)
