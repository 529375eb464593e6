"""A run's headline figures."""

from itertools import groupby

from systola.errors import printable
from systola.model.results import Computation, Figures, Report, SystemFigures, Totals
from systola.report import text
from systola.report.view.design import arrays, main_memory, operand_types
from systola.report.view.facts import (
    ALARM,
    PLAIN,
    WARNING,
    Fact,
    context,
    fact,
    host_facts,
    unmodelled_facts,
)
from systola.workload.division import Division

SHOWN_GROUPS = 3
NAME_CELLS = 26
PHASE_TITLES = {"prefill": "Prompt", "decode": "Decoding"}


def title_and_details(report: Report) -> tuple[str, list[str]]:
    config = report.npu
    array = f"{arrays(config)} {operand_types(config)} {config.array.dataflow}"
    details = [f"{array} at {config.clock_ghz:g} GHz", *method(report)]
    return printable(f"{report.workload} on {config.name}"), details


def method(report: Report) -> list[str]:
    aim = f" for {report.objective}" * (report.objective != "latency")
    return [f"batch {report.batch:,}", report.level + aim]


def split_name(system: SystemFigures) -> str:
    return Division(system.tensor, system.pipeline, system.expert, system.data).name


def traffic_fact(figures: Figures, detail: str = "") -> Fact:
    read, written = figures.dram_read_bytes, figures.dram_write_bytes
    both = f"{text.size(read)} read", f"{text.size(written)} written"
    return fact("DRAM traffic", text.size(read + written), *both, detail)


def total_facts(report: Report, found: Computation | None) -> list[Fact]:
    totals = report.totals
    traffic_bytes = totals.dram_read_bytes + totals.dram_write_bytes
    chips = report.npu.system.chips
    peak_tops, bandwidth_gb_s = chips * report.npu.peak_tops, chips * report.npu.dram_bandwidth_gb_s
    # A level that models none of the layers finds no time at all.
    runs_per_s = 1 / totals.latency_s if totals.latency_s else 0
    bandwidth_used = traffic_bytes * runs_per_s / (bandwidth_gb_s * 1e9)
    skips_macs = totals.executed_macs != totals.macs
    return [
        fact(
            "Latency",
            text.duration(totals.latency_s),
            text.plural(totals.cycles, "cycle"),
            f"{text.count(totals.macs)} MACs",
            f"{text.count(totals.executed_macs)} executed" if skips_macs else "",
        ),
        *system_facts(report),
        *language_facts(report),
        *phase_facts(report),
        *model_facts(totals),
        fact(
            "Energy",
            text.energy(totals.energy_pj),
            f"{text.power(totals.power_w)} on average{pace(report)}",
        ),
        fact("Area", text.area(totals.area_mm2)),
        fact(
            "Utilisation",
            f"{text.percent(totals.peak_fraction)} of {text.figure(peak_tops)} TOPS",
            f"tiles fill {text.percent(totals.pe_utilization)} of the PEs",
        ),
        traffic_fact(
            totals,
            f"{text.percent(bandwidth_used)} of {bandwidth_gb_s:g} GB/s" * report.npu.has_dram,
        ),
        *link_facts(report),
        *sram_facts(report),
        *memory_facts(report),
        *unmodelled_facts(report.unmodelled),
        *host_facts(report.host),
        *(value_facts(found) if found else ()),
    ]


def system_facts(report: Report) -> list[Fact]:
    if not (system := report.system):
        return []
    flight = f"{system.micro_batches:,} micro-batches" if system.micro_batches > 1 else ""
    chosen = "the best split" if report.npu.system.parallelism == "auto" else ""
    return [fact("System", text.plural(system.chips, "chip"), split_name(system), flight, chosen)]


def link_facts(report: Report) -> list[Fact]:
    if not (sent_bytes := report.totals.link_bytes):
        return []
    link = report.npu.system
    used = sent_bytes / (report.totals.latency_s * link.chips * link.link_gb_s * 1e9)
    share = f"{text.percent(used)} of {link.link_gb_s:g} GB/s from each chip"
    hop = f"{link.link_latency_us:g} µs a hop"
    return [fact("Link traffic", text.size(sent_bytes), share, hop)]


def value_facts(found: Computation) -> list[Fact]:
    rows = []
    if found.accuracy:
        right = f"{round(found.accuracy.top1 * found.accuracy.samples):,}"
        share = text.accuracy(found.accuracy.top1)
        rows.append(fact("Accuracy", share, f"{right} of {found.accuracy.samples:,} right"))
    elif found.samples:
        rows.append(fact("Computed", text.plural(found.samples, "sample")))
    if not found.overflow:
        return [*rows, fact("Overflow", "none")]
    effect = "some sums left the accumulator's range" if rows else "C is not the exact product"
    return [*rows, fact("Overflow", "yes", effect, style=ALARM)]


def pace(report: Report) -> str:
    if not report.rate:
        return ""
    if report.rate * report.totals.latency_s > report.batch:
        return f", too slow for {report.rate:g} inputs a second"
    return f" at {report.rate:g} inputs a second, idle time included"


def phase_facts(report: Report) -> list[Fact]:
    """A long prompt would hide a new token in the totals."""
    return [
        fact(
            f"{PHASE_TITLES[phase]} alone",
            text.duration(totals.latency_s),
            text.energy(totals.energy_pj),
            f"{text.percent(totals.peak_fraction)} of peak",
            f"{text.size(totals.dram_read_bytes + totals.dram_write_bytes)} of DRAM traffic",
        )
        for phase, totals in report.phases.items()
    ]


def language_facts(report: Report) -> list[Fact]:
    if not (figures := report.language):
        return []
    rows = []
    if figures.time_to_first_token_s is not None:
        prompt = f"after a prompt of {text.plural(figures.prefill_tokens, 'token')}"
        rows.append(fact("First token", text.duration(figures.time_to_first_token_s), prompt))
    if figures.tokens_per_s is not None and figures.energy_per_token_pj is not None:
        each = f"{text.figure(figures.tokens_per_s_per_user or 0)} for each user"
        tokens = (figures.generated_tokens or 1) * figures.draft_tokens
        rows.append(
            fact(
                "Decoding",
                f"{text.figure(figures.tokens_per_s)} tokens/s",
                each if report.batch > 1 else "",
                f"{text.energy(figures.energy_per_token_pj)} a token",
                context(figures.decode_positions, tokens),
            )
        )
    return rows


def sram_facts(report: Report) -> list[Fact]:
    memory, placed = report.memory, [(x, x.placement) for x in report.layers if x.placement]
    if memory.peak_sram_bytes is None or len(placed) < 2:
        return []
    least = report.npu.writes_dram and memory.least_sram_bytes
    enough = f"{least // 1024:,} KiB would keep every activation on the chip" if least else ""
    used = f"{memory.peak_sram_bytes / 1024:,.0f} of {report.npu.sram.size_kib:,.10g} KiB at most"
    rows = [fact("SRAM in use", used, enough)]
    groups = [list(x) for number, x in groupby(placed, lambda x: x[1].group) if number]
    for members in groups[:SHOWN_GROUPS]:
        (first, placement), (last, _) = members[0], members[-1]
        ends = f"{shorten(first.name)} to {shorten(last.name)}"
        pieces = text.plural(placement.pieces, "piece")
        rows.append(
            fact(f"Group {placement.group}", f"{len(members)} layers", ends, pieces, style=PLAIN)
        )
    if hidden := len(groups[SHOWN_GROUPS:]):
        rows.append(fact("", f"and {hidden:,} more; --out lists them", style="dim"))
    repeats = min(placement.pieces for _, placement in placed)
    if repeats > 1 and not groups and not report.system:
        rows.append(
            fact("Batch", f"in {repeats:,} parts of {report.batch // repeats:,}", style=PLAIN)
        )
    return rows


def shorten(name: str) -> str:
    return name if len(name) <= NAME_CELLS else f"…{name[1 - NAME_CELLS :]}"


def memory_facts(report: Report) -> list[Fact]:
    """Show what a language model keeps in DRAM, and warn of any workload that does not fit."""
    memory = report.memory
    if memory.fits and not report.language:
        return []
    total_bytes = memory.weight_bytes + memory.kv_cache_bytes
    cache = f"{text.size(memory.kv_cache_bytes)} KV cache" if memory.kv_cache_bytes else ""
    weights = f"{text.size(memory.weight_bytes)} weights"
    whose = "on the fullest chip" if report.system else ""
    rows = [fact("Memory", text.size(total_bytes), weights, cache, whose)]
    if not memory.fits:
        room, remedy = main_memory(report.npu)
        warning = f"{text.figure(total_bytes / 2**30)} GiB does not fit the {room}"
        fix = f"these figures assume that it does; {remedy}"
        rows.append(fact("Warning", warning, fix, style=WARNING))
    return rows


def model_facts(totals: Totals) -> list[Fact]:
    """Put the model's figure beside the circuit's."""
    if totals.analytical_cycles is None:
        return []
    extra = totals.cycles - totals.analytical_cycles
    took = f"{abs(extra):,} {'more' if extra > 0 else 'fewer'}" if extra else "exactly that"
    return [
        fact(
            "Analytical", text.plural(totals.analytical_cycles, "cycle"), f"the circuit took {took}"
        )
    ]
