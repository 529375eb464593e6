"""Proofs by temporal induction, with Yosys's SAT solver.

A proof is a module in proofs/ that wraps a block and asserts its contract. All its inputs are free,
but `rst_ni` is low at first. Its lemmas describe the block's inner state, so that induction closes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from systola.rtl.emit.circuit import Circuit
from systola.rtl.emit.sources import Files
from systola.rtl.synth.yosys import run_yosys
from systola.rtl.verify.bench import LOG_TAIL_LINES, BenchResult
from systola.rtl.verify.suites.l2 import CROSSING_DEPTH
from systola.sim.memory.port import QUEUE_DEPTH

PROOF_FOLDER = Path(__file__).parent / "proofs"


@dataclass(frozen=True, slots=True)
class Proof:
    name: str
    toplevel: str
    parameters: Mapping[str, int]
    free_clocks: bool = False
    """Whether the clocks are inputs like any other. Otherwise a step is a cycle of all of them."""
    max_steps: int = 4
    """How far to look for an induction that closes, and for a counterexample."""


def design_proofs(circuit: Circuit) -> list[Proof]:
    port = {"DEPTH_WORDS": circuit.depth_words, "READ_LATENCY": circuit.read_latency}
    mac = {
        "DATA_WIDTH": circuit.data_width,
        "WEIGHT_WIDTH": circuit.weight_width,
        "ACC_WIDTH": circuit.acc_width,
    }
    return [
        Proof("MAC saturates", "mac_prod_proof", mac),
        Proof("port stays in range", "l2_port_proof", port),
        *(
            Proof(f"FIFO of {depth} keeps order", "sync_fifo_proof", {"DEPTH": depth})
            for depth in sorted({QUEUE_DEPTH, circuit.read_latency + 1})
        ),
        Proof(
            f"two-clock FIFO of {CROSSING_DEPTH} keeps order",
            "async_fifo_proof",
            {"DEPTH": CROSSING_DEPTH},
            free_clocks=True,
        ),
        Proof("registers keep AXI4-Lite", "control_registers_proof", {}),
        Proof("bursts cover their runs", "burst_splitter_proof", {}),
        Proof("DMA keeps AXI4", "dma_proof", {}),
    ]


def run_proof(proof: Proof, sources: Files, folder: Path) -> BenchResult:
    """A failure is named `counterexample`, `inconclusive` or `build`."""
    harness = f"{proof.toplevel}.sv"
    files = {**sources, harness: (PROOF_FOLDER / harness).read_text("utf-8")}
    parameters = " ".join(f"-G {name}={value}" for name, value in proof.parameters.items())
    # Without its lemmas no induction closes, so all of the time goes to a counterexample.
    search = "-tempinduct" if proof.parameters.get("LEMMAS", 1) else "-tempinduct-baseonly"
    commands = [
        f"read_slang -j 1 --top {proof.toplevel} {parameters} {' '.join(files)}",
        "memory -nordff",
        "clk2fflogic" if proof.free_clocks else "async2sync",
        "chformal -lower",
        # What the circuit leaves undefined, the solver may choose.
        "setundef -anyseq",
        "opt -full -noff -keepdc",
        "select -assert-min 1 t:$assert",
        f"sat {search} -prove-asserts -set-at 1 rst_ni 0 -show-inputs -maxsteps {proof.max_steps}",
    ]
    log = run_yosys(commands, files, folder).log
    tail = "\n".join(log.splitlines()[-LOG_TAIL_LINES:])
    if "Induction step proven: SUCCESS!" in log:
        return BenchResult(proof.name, ("induction",), (), tail)
    if "model found for base case: FAIL!" in log:
        return BenchResult(proof.name, (), ("counterexample",), tail)
    failure = "inconclusive" if "Reached maximum number of time steps" in log else "build"
    return BenchResult(proof.name, (), (failure,), tail)
