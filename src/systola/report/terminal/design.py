"""A design on the terminal: its headline figures, block diagram and area."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest

from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from systola.config import NPUConfig
from systola.config.technology import portable
from systola.model.cost.area import area
from systola.report.terminal import parts
from systola.report.terminal.grid import Grid
from systola.report.terminal.shares import bar
from systola.report.text import figure, percent, plural
from systola.report.view.design import array_shape, blocks, capacity
from systola.report.view.facts import Column, fact

AREA_BAR_CELLS = 30
COMPONENTS = {
    "array_mm2": "PE array",
    "accumulator_mm2": "Accumulator",
    "sram_mm2": "SRAM",
    "vector_mm2": "Vector unit",
    "dram_interface_mm2": "DRAM interface",
    "control_mm2": "Control",
}


def design_list(configs: Sequence[NPUConfig]) -> RenderableType:
    columns = [
        Column("Name", style="bold"),
        Column("Array"),
        *(Column(title, right=True) for title in ("SRAM", "GB/s", "TOPS", "Ridge", "mm²")),
        Column("Node", right=True, spare=1),
        Column("For", shrinks_to=20, spare=2),
    ]
    rows = [
        [
            config.name,
            array_shape(config),
            capacity(config.sram_bytes),
            f"{config.dram_bandwidth_gb_s:g}",
            figure(config.peak_tops),
            figure(config.ridge_ops_per_byte),
            figure(area(config).total_mm2),
            config.technology.node,
            config.target_workload,
        ]
        for config in configs
    ]
    hint = "Ridge is in operations per DRAM byte. For one design in full: systola npu show NAME"
    return parts.page(Grid(columns, rows), Text(hint, "dim"))


def design_page(
    config: NPUConfig, notes: Mapping[str, str], changes: Sequence[str] = ()
) -> RenderableType:
    """`changes` are the settings made on top of the design that the name and notes describe."""
    ridge = f"{figure(config.ridge_ops_per_byte)} operations per byte"
    if config.bus_gb_s < config.dram_bandwidth_gb_s:
        usable = figure(1000 * config.peak_tops / config.bus_gb_s)
        ridge += f", but {usable} at the bus's {config.bus_gb_s:g} GB/s"
    slowest = "DRAM" if config.has_dram else "the DMA"
    headline = [
        fact("Design", config.name, config.defining_feature, config.target_workload),
        *([fact("Changed", ", ".join(changes), style="yellow")] if changes else []),
        fact(
            "Peak",
            f"{figure(config.peak_tops)} TOPS",
            f"{plural(config.pes, 'PE')} at {config.clock_ghz:g} GHz",
        ),
        fact("Ridge", ridge, f"work that does fewer waits for {slowest}"),
        fact("Area", f"{figure(area(config).total_mm2)} mm²", portable(config.technology.node)),
    ]
    if (chips := config.system.chips) > 1:
        link = f"links of {config.system.link_gb_s:g} GB/s"
        whole = f"{figure(chips * area(config).total_mm2)} mm² in all"
        headline.append(fact("System", f"{chips:,} such chips", link, whole))
    if costs := config.software.model_dump(exclude_defaults=True):
        headline.append(fact("Software", *(f"{key} = {x:g}" for key, x in costs.items())))
    sources = parts.facts((heading, Text(text)) for heading, text in notes.items())
    return parts.page(
        parts.facts(headline), BlockDiagram(config), _area_table(config), sources if notes else None
    )


@dataclass(frozen=True, slots=True)
class BlockDiagram:
    """The blocks in the order that data passes them: across the page if they fit, else down it."""

    config: NPUConfig

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        dram, sram, array, accumulator, vector = blocks(self.config)
        across = _across(dram, sram, array, accumulator, vector)
        if max(map(len, across)) <= options.max_width:
            yield Text("\n".join(across))
            return
        down = [*_box(dram), "  ▲▼ DMA", *_box(sram), "  ▼", *_box(array), "  ▼"]
        yield Text("\n".join([*down, *_box(accumulator), "  ▼", *_box(vector), "  ▼ to SRAM"]))


def _across(*blocks: list[str]) -> list[str]:
    """Return four blocks in a row, and the fifth on the path from the last back to the second."""
    dram, sram, array, accumulator, vector = map(_box, blocks)
    dma, arrow = _link("◄─DMA─►"), _link("──►")
    row = [dram, dma, sram, arrow, array, arrow, accumulator]
    widths = [len(part[0]) for part in row]
    lines = [
        "".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
        for cells in zip_longest(*row, fillvalue="")
    ]
    up = sum(widths[:2]) + widths[2] // 2
    box_start = sum(widths[:4])
    down = sum(widths[:6]) + widths[6] // 2
    left, right = box_start - up - 1, down - box_start - len(vector[0])
    return [
        *lines,
        f"{' ' * up}▲{' ' * left}{vector[0]}{' ' * right}│",
        f"{' ' * up}└{'─' * left}{vector[1]}◄{'─' * (right - 1)}┘",
        f"{' ' * box_start}{vector[2]}",
    ]


def _link(arrow: str) -> list[str]:
    return [" " * len(arrow), "", arrow]


def _box(block: list[str]) -> list[str]:
    title, *lines = block
    width = max(len(title) + 2, *map(len, lines))
    return [
        f"┌{f'─ {title} ':─<{width + 2}}┐",
        *(f"│ {line:{width}} │" for line in lines),
        f"└{'─' * (width + 2)}┘",
    ]


def _area_table(config: NPUConfig) -> Grid:
    silicon = area(config)
    columns = [
        Column("Component"),
        Column("mm²", right=True),
        Column("Share", right=True),
        Column("", style="cyan", spare=1),
    ]
    rows = []
    for field, area_mm2 in sorted(asdict(silicon).items(), key=lambda part: -part[1]):
        share = area_mm2 / silicon.total_mm2
        rows.append(
            [COMPONENTS[field], figure(area_mm2), percent(share), bar(share, AREA_BAR_CELLS)]
        )
    return Grid(columns, rows)
