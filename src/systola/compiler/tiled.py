"""The instructions of a product or a window layer.

Each step passes four stages, a slot each: load, compute, drain and store. An instruction holds
one stage of each of four steps in a row.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from systola.compiler.inputs import channels_of, input_load, input_windows, reaches_of
from systola.compiler.site import Site, Spot, bases_of
from systola.compiler.tiles import Fields, Tiles, buffer_place, tiles_at
from systola.config.coding import column_bits, is_coded
from systola.config.machine import ACTIVATION, IS, OS, WEIGHT, WS, ceil_div
from systola.model.cost.buffers import buffers_of
from systola.model.cost.job import CHANNEL_SCALES, NO_SCALES, SECOND, A, B, C, Job, merges_taps
from systola.model.cost.moves import (
    b_alignment,
    reloads_scales,
    result_alignment,
    rows_touch,
    run_beats,
    scale_records,
    whole_bytes,
)
from systola.model.cost.schedule import loads_operands
from systola.model.cost.shape import EACH_IMAGE, NO_SECOND, SHARED_IMAGE, Place, is_whole_pool
from systola.model.cost.tiling import Cut, Tiling, steps_of
from systola.program.encoding import Instructions, blank
from systola.program.format import ARRAY, LANES
from systola.program.image import BLOCK_INSTRUCTIONS

STAGES = 4


def slot_range(job: Job, tiling: Tiling) -> range:
    """Slot s loads step s. The first and the last are left out if they have nothing to move."""
    end = steps_of(tiling) + STAGES - 1 - bool(job.resident & C)
    return range(not loads_operands(job), end)


def tiled_instructions(site: Site) -> Iterator[Instructions]:
    slots, steps = slot_range(site.job, site.tiling), steps_of(site.tiling)
    for start in slots[::BLOCK_INSTRUCTIONS]:
        block = blank(min(BLOCK_INSTRUCTIONS, slots.stop - start))
        block["shared"] = site.job.shared
        numbers = np.arange(max(0, start - STAGES + 1), min(steps, start + len(block)))
        walk = _Walk(
            site,
            tiles_at(
                site.tiling, numbers, site.first_position, cuts_taps=is_whole_pool(site.job.shape)
            ),
        )
        for stage, happens, fields in walk.parts():
            places = numbers + stage - start
            chosen = np.flatnonzero(happens & (places >= 0) & (places < len(block)))
            places = places[chosen]
            for name, values in fields.items():
                block[name][places] = values[chosen] if np.ndim(values) else values
        yield block


def _by_kind(cut: Cut, is_last: Any, measure: Any) -> Any:
    return np.where(is_last, measure(cut.last), measure(cut.full))


class _Walk:
    def __init__(self, site: Site, tiles: Tiles) -> None:
        self.site, self.tiles = site, tiles
        self.machine, self.job, self.tiling = site.machine, site.job, site.tiling
        self.shape, self.layout = site.job.shape, site.job.layout
        self.buffers = buffers_of(self.machine, self.job, self.tiling)
        self.bases = bases_of(site, self.buffers)
        self.first_column = tiles.g.start * self.shape.n + tiles.n.start
        self.columns = tiles.g.size * tiles.n.size
        self.rows_of_b = _by_kind(self.tiling.k, tiles.k.is_last, lambda piece: piece.size)
        self.column_bits = _by_kind(
            self.tiling.k, tiles.k.is_last, lambda piece: column_bits(self.job.coding, piece.size)
        )

    def parts(self) -> Iterator[tuple[int, Any, Fields]]:
        """Yield each part of an instruction: its stage, the steps that have it, and its fields."""
        site, tiles, job, ends = self.site, self.tiles, self.job, self.tiles.k.is_last
        reaches = reaches_of(site, tiles)
        a_place, loads_a = buffer_place(self.tiling, tiles, A)
        b_place, loads_b = buffer_place(self.tiling, tiles, B)
        a_buffer = self.bases.a + a_place * self.buffers.a.tile_bytes
        b_buffer = self.bases.b + b_place * self.buffers.b.tile_bytes
        if not job.resident & A:
            yield 0, loads_a, input_load(site, tiles, reaches) | {"a_sram": a_buffer}
        if self.shape.b_elements and not job.resident & B:
            yield 0, loads_b, self._b_load() | {"b_sram": b_buffer}
        merges = _by_kind(self.tiling.k, ends, lambda piece: merges_taps(job, piece.span))
        windows = input_windows(site, tiles, reaches, a_buffer, merges)
        yield 1, True, windows | self._folds(merges) | self._b_rows(b_buffer)
        yield from self._constants()
        yield 2, ends, self._drain()
        if self.shape.second_rows != NO_SECOND:
            yield from self._second()
        buffer = self.bases.c + tiles.output % 2 * self.buffers.c.tile_bytes
        rows = tiles.m.start, tiles.m.size
        yield 2, ends, self._rows_in_sram("c", C, site.c, rows[0], buffer, job.c_bits)
        if not job.resident & C:
            yield 3, ends, self._rows_in_dram("store", site.c, self.shape.c, *rows, buffer)

    def _b_load(self) -> Fields:
        job, tiles = self.job, self.tiles
        rows: Any = 1
        if weights := self.site.constants.weights:
            address = weights.address_of(tiles.g.number, tiles.n.number, tiles.k.number)
            run_bytes = whole_bytes(self.columns, self.column_bits)
        else:
            first, rows, row, whole_row = self._b_matrix()
            address, run_bytes = first // 8, whole_bytes(row, job.b_bits)
            rows = rows * tiles.g.size
            run_bytes, rows = np.where(
                row == whole_row, (rows * run_bytes, rows**0), (run_bytes, rows)
            )
        beats = run_beats(self.machine, run_bytes, b_alignment(self.machine, job, self.tiling))
        stride = (rows > 1) * self._b_pitch() // 8
        return {
            "b_dram": address,
            "b_bytes": run_bytes,
            "b_beats": beats,
            "b_runs": rows,
            "b_stride": stride,
        }

    def _b_pitch(self) -> int:
        row = self.shape.k if self.layout.dataflow == IS else self.shape.n
        return 8 * whole_bytes(row, self.job.b_bits)

    def _b_matrix(self) -> tuple[Any, Any, Any, int]:
        """Return the first bit, the rows and the row's length of a tile that is no weights."""
        shape, tiles = self.shape, self.tiles
        k = tiles.k.start * shape.taps, self.rows_of_b, shape.k
        n = tiles.n.start, tiles.n.size, shape.n
        (row, rows, all_rows), (column, columns, all_columns) = (
            (n, k) if self.layout.dataflow == IS else (k, n)
        )
        first = (tiles.g.start * all_rows + row) * self._b_pitch() + column * self.job.b_bits
        return self.site.b.address + first, rows, columns, all_columns

    def _b_rows(self, buffer: Any) -> Fields:
        job, layout, k, n = self.job, self.layout, self.rows_of_b, self.tiles.n.size
        rows, row = (n, k) if layout.dataflow == IS else (k, n)
        address, step = 8 * buffer, row * job.b_bits
        if job.resident & B and (weights := self.site.constants.weights):
            numbers = self.tiles.g.number, self.tiles.n.number, self.tiles.k.number
            address = self.site.b.address + weights.offset_of(*numbers)
        if layout.engine == LANES:
            group_step = layout.pack * job.b_bits
            return {
                "b_address": address,
                "b_row_step": self.columns * job.b_bits,
                "b_group_step": group_step,
            }
        if is_coded(job.coding):
            return {
                "b_address": address,
                "b_row_step": self.column_bits,
                "b_group_step": (self.tiles.g.size > 1) * n * self.column_bits,
                "b_last_kept": job.coding.kept - 1,
                "b_last_place": job.coding.block - 1,
                "b_scaled": job.coding.group > 0,
            }
        if self.shape.b.role != WEIGHT:
            step = 8 * whole_bytes(row, job.b_bits)
        if job.resident & B and self.shape.b.role != WEIGHT:
            address, step = self._b_matrix()[0], self._b_pitch()
        group_step = (self.tiles.g.size > 1) * layout.pack * rows * step
        return {"b_address": address, "b_row_step": step, "b_group_step": group_step}

    def _folds(self, merges: Any) -> Fields:
        machine, job, layout, tiles = self.machine, self.job, self.layout, self.tiles
        channels, n = channels_of(self.site, tiles)[1], tiles.n.size
        run = np.where(merges, self.shape.windows[0].kernel * channels, channels)
        edge = machine.rows if layout.dataflow == OS else machine.cols
        position_folds = 1 if layout.dataflow == WS else ceil_div(tiles.m.size, edge)
        column_folds = 1 if layout.dataflow == IS else ceil_div(n, machine.cols)
        outputs = ceil_div(tiles.g.size, layout.pack) * position_folds * column_folds
        depth = _by_kind(self.tiling.k, tiles.k.is_last, lambda piece: piece.work)
        is_diagonal = layout.engine == ARRAY and layout.pack > 1
        all_rows = max(1, layout.load_cycles, machine.rows * (layout.engine == ARRAY))
        return {
            "engine": layout.engine,
            "half": tiles.output % 2,
            "starts_sums": tiles.k.number == 0,
            "takes_greatest": self.site.takes_greatest,
            "folds": ceil_div(outputs, layout.across) * depth * job.passes,
            "load_cycles": layout.load_cycles,
            "run": layout.pack * run,
            "all_runs": tiles.g.size * run,
            "columns": layout.pack * n,
            "all_columns": self.columns,
            "a_group_step": layout.pack * channels * job.a_bits,
            "diagonal_rows": channels if is_diagonal else all_rows,
            "diagonal_cols": n if is_diagonal else machine.cols,
            "position_folds": position_folds,
            "across": layout.across,
            "ways": layout.ways,
            "a_role": self.shape.a.role,
            "b_role": self.shape.b.role,
            "passes": job.passes,
        }

    def _constants(self) -> Iterator[tuple[int, Any, Fields]]:
        machine, job, tiling, tiles = self.machine, self.job, self.tiling, self.tiles
        constants, is_first = self.site.constants, tiles.k.is_last & (tiles.output == 0)
        if job.table_bytes:
            beats = ceil_div(job.table_bytes, machine.beat_bytes)
            yield 1, is_first, {"table_dram": constants.table, "table_beats": beats}
            yield 2, tiles.k.is_last, {"looks_up": 1}
        if job.scales == NO_SCALES or not constants.scales:
            return
        loads: Any = is_first
        half: Any = 0
        address = constants.scales.address
        if job.scales == CHANNEL_SCALES:
            address = constants.scales.address_of(tiles.g.number, tiles.n.number, 0)
            loads, half = (
                tiles.m.number == 0,
                (tiles.g.number * tiling.n.tiles + tiles.n.number) % 2,
            )
            if reloads_scales(job, tiling):
                loads, half = True, tiles.output % 2
        records = _by_kind(
            tiling.g,
            tiles.g.is_last,
            lambda g: _by_kind(
                tiling.n, tiles.n.is_last, lambda n: scale_records(machine, job, g.size, n.size)
            ),
        )
        beats = ceil_div(job.record_bytes, machine.beat_bytes)
        sizes = {"bytes": job.record_bytes, "beats": beats, "stride": beats * machine.beat_bytes}
        load = sizes | {"dram": address, "half": half, "runs": records}
        yield 1, loads & tiles.k.is_last, {f"scales_{name}": x for name, x in load.items()}
        by_channel, by_second = job.scales == CHANNEL_SCALES, self.shape.window_sizes > 0
        use = {"scaled_half": half, "scaled_by_channel": by_channel, "scaled_by_second": by_second}
        yield 2, tiles.k.is_last, use | {"scaled": 1}

    def _drain(self) -> Fields:
        machine, layout, tiles = self.machine, self.layout, self.tiles
        m, n = tiles.m.size, tiles.n.size
        groups: Any = tiles.g.size
        columns, fold = n, np.full_like(n, machine.cols)
        if layout.dataflow == IS:
            fold = np.full_like(n, self.job.drain_lanes)
        elif layout.pack > 1 or layout.engine == LANES:
            groups, columns, fold = 1, self.columns, layout.pack * n
        rows = (
            ceil_div(m, machine.cols) * n if layout.dataflow == IS else ceil_div(columns, fold) * m
        )
        return self.site.finish._asdict() | {
            "c_rows": m,
            "c_half": tiles.output % 2,
            "c_role": self.shape.c.role,
            "c_from_array": layout.engine == ARRAY,
            "c_groups": groups,
            "c_group_columns": columns,
            "c_fold_columns": fold,
            "c_last_fold_columns": (columns - 1) % fold + 1,
            "c_group_rows": (groups > 1) * rows,
            "c_across": layout.across,
            "c_ways": layout.ways,
            "c_counted_ops": self.shape.counted_ops,
        }

    def _second(self) -> Iterator[tuple[int, Any, Fields]]:
        shape, tiles, spot = self.shape, self.tiles, self.site.second
        bits, ends = self.machine.bits[ACTIVATION], tiles.k.is_last
        each, first, rows = shape.m // shape.windows[-1].outputs, tiles.m.start, tiles.m.size
        if shape.second_rows == EACH_IMAGE:
            first, rows = first // each, rows**0
        elif shape.second_rows == SHARED_IMAGE:
            first = first % each
        buffer = self.bases.second + tiles.output % 2 * self.buffers.second.tile_bytes
        if shape.window_sizes:
            size = whole_bytes(1, bits)
            beats = run_beats(self.machine, rows * size, 1)
            load = {
                "dram": self.site.constants.cell_counts + first * size,
                "sram": buffer,
                "runs": 1,
            }
            load |= {"bytes": rows * size, "beats": beats}
            yield 1, ends, {f"second_{name}": value for name, value in load.items()}
            yield 2, ends, {"second_address": 8 * buffer, "second_row_step": 8 * size}
            return
        if not self.job.resident & SECOND:
            yield 1, ends, self._rows_in_dram("second", spot, shape.second, first, rows, buffer)
        fields = self._rows_in_sram("second", SECOND, spot, first, buffer, bits)
        fields["second_row_step"] *= shape.second_rows != EACH_IMAGE
        yield 2, ends, fields | {"combines": 1}

    def _rows_in_sram(
        self, name: str, operand: int, spot: Spot, first: Any, buffer: Any, bits: int
    ) -> Fields:
        if not self.job.resident & operand:
            step = 8 * whole_bytes(self.columns, bits)
            return {f"{name}_address": 8 * buffer, f"{name}_row_step": step}
        address = spot.of(first) + self.first_column * bits
        return {f"{name}_address": address, f"{name}_row_step": spot.pitch} | spot.ring_fields(name)

    def _rows_in_dram(
        self, name: str, spot: Spot, place: Place, first: Any, rows: Any, buffer: Any
    ) -> Fields:
        bits, all_columns = self.machine.bits[place.role], self.shape.groups * self.shape.n
        touch = (self.columns == all_columns) & rows_touch(place, bits, all_columns, all_columns)
        run_bytes: Any = whole_bytes(self.columns, bits) * np.where(touch, rows, 1)
        alignment = result_alignment(self.machine, self.job, self.tiling, place)
        transfer = {
            "dram": (spot.address + first * spot.pitch + self.first_column * bits) // 8,
            "sram": buffer,
            "bytes": run_bytes,
            "beats": run_beats(self.machine, run_bytes, alignment),
            "runs": np.where(touch, 1, rows),
            "stride": spot.pitch // 8,
        }
        return {f"{name}_{field}": value for field, value in transfer.items()}
