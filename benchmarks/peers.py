"""Time `systola run` beside SCALE-Sim and ZigZag: ResNet-18 on a 32×32 ws array.

Takes several minutes, and SCALE-Sim needs over 5 GB. Exits 1 if a goal is missed.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import peer_tools
from peer_tools import CAVEAT, SCALESIM, ZIGZAG, PeerRun
from process import SYSTOLA, Usage, describe_machine, median_usage, run_checked, verdict

from systola.workload import load_workload

NETWORK = "resnet18"
SIDE = 32
REPEATS = 5
PEERS = {"scalesim": SCALESIM, "zigzag": ZIGZAG}
SPEEDUP_GOALS = {SCALESIM.name: 200, ZIGZAG.name: 50}
CYCLE_SPEEDUP_GOAL = 50
RSS_GOALS_MB = {"systola": 200, "cycle": 1000}


@dataclass(frozen=True)
class Row:
    tool: str
    workload: str
    usage: Usage
    macs: int
    cycles: int


@dataclass(frozen=True)
class Ratio:
    peer: str
    ours: str
    wall: float
    cpu: float
    goal: int
    met: bool
    caveat: str = CAVEAT


def time_systola(workload: str | Path, level: str = "analytical") -> Row:
    design = ["--set", f"array.shape={SIDE}x{SIDE}", "--set", "array.dataflow=ws"]
    command = [SYSTOLA, "run", workload, *design, "--level", level]
    totals = json.loads(run_checked([*command, "--json"]))["totals"]  # fills the compiler's cache
    usage = median_usage(command, REPEATS)
    tool = "systola" if level == "analytical" else level
    return Row(tool, Path(workload).name, usage, totals["macs"], totals["cycles"])


def input_file(peer: peer_tools.Peer, folder: Path) -> Path:
    if peer is ZIGZAG:
        return peer_tools.zigzag_inputs() / "workload" / f"{NETWORK}.onnx"
    topology = folder / f"{NETWORK}.csv"
    peer_tools.write_topology(load_workload(NETWORK), topology)
    return topology


def run_peer(peer: peer_tools.Peer, file: Path, folder: Path) -> PeerRun:
    if sys.stderr.isatty():
        print(f"Running {peer.name}; this takes minutes", file=sys.stderr)
    if peer is ZIGZAG:
        return peer_tools.run_zigzag(file, folder)
    return peer_tools.run_scalesim(file, folder, rows=SIDE, cols=SIDE)


def compare(peer: Row, ours: Row) -> Ratio:
    wall, cpu = peer.usage.wall_s / ours.usage.wall_s, peer.usage.cpu_s / ours.usage.cpu_s
    goal = CYCLE_SPEEDUP_GOAL if ours.tool == "cycle" else SPEEDUP_GOALS[peer.tool]
    return Ratio(peer.tool, f"{ours.tool} on {ours.workload}", wall, cpu, goal, met=wall >= goal)


def measure(peers: list[peer_tools.Peer], folder: Path) -> tuple[list[Row], list[Ratio]]:
    files = {peer: input_file(peer, folder) for peer in peers}
    # systola goes first, so that a fault of its own shows before the long waits.
    built_in, clocked = time_systola(NETWORK), time_systola(NETWORK, "cycle")
    same_file = {peer: time_systola(file) for peer, file in files.items()}
    rows, ratios = [built_in, clocked, *same_file.values()], []
    for peer, file in files.items():
        run = run_peer(peer, file, folder)
        rows.append(Row(peer.name, file.name, run.usage, run.macs, run.cycles))
        ratios += [compare(rows[-1], ours) for ours in (built_in, same_file[peer])]
        if peer is SCALESIM:
            ratios.append(compare(rows[-1], clocked))
    return rows, ratios


def print_tables(rows: list[Row], ratios: list[Ratio]) -> None:
    print(
        f"{'tool':10}{'input':15}{'wall s':>9}{'CPU s':>9}{'peak MB':>9}{'MACs':>15}{'cycles':>12}"
    )
    for row in rows:
        print(
            f"{row.tool:10}{row.workload:15}{row.usage.wall_s:9.3f}{row.usage.cpu_s:9.3f}"
            f"{row.usage.peak_rss_mb:9.0f}{row.macs:15,}{row.cycles:12,}"
        )
    print(f"systola's times are the median of {REPEATS} runs; each peer ran once.")
    print("`cycle` is systola with --level cycle, which computes and checks every value.\n")
    for ratio in ratios:
        print(
            f"{ratio.peer} ÷ {ratio.ours}: {ratio.wall:,.0f}× wall, "
            f"{ratio.cpu:,.0f}× CPU; goal {ratio.goal}× {verdict(ratio.met)}\n  ({ratio.caveat})"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        choices=[*PEERS, "systola"],
        action="append",
        type=str.lower,
        help="time only this peer beside systola, or systola alone; repeatable",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    peers = [peer for key, peer in PEERS.items() if key in (options.only or PEERS)]
    machine = describe_machine()
    for peer in peers:
        peer_tools.install(peer)
    with tempfile.TemporaryDirectory() as folder:
        rows, ratios = measure(peers, Path(folder))

    rss_mb = {
        tool: max(row.usage.peak_rss_mb for row in rows if row.tool == tool)
        for tool in RSS_GOALS_MB
    }
    small = all(rss_mb[tool] < goal for tool, goal in RSS_GOALS_MB.items())
    same_work = len({row.macs for row in rows}) == 1
    if options.json:
        document = {
            "machine": machine,
            "runs": [asdict(row) for row in rows],
            "ratios": [asdict(ratio) for ratio in ratios],
            "memory": {"peak_rss_mb": rss_mb, "goal_mb": RSS_GOALS_MB, "met": small},
            "same_macs": same_work,
        }
        print(json.dumps(document, indent=2))
    else:
        print(f"ResNet-18 on a {SIDE}×{SIDE} ws array, whole processes. {machine}\n")
        print_tables(rows, ratios)
        for tool, goal in RSS_GOALS_MB.items():
            print(
                f"{tool}: {rss_mb[tool]:.0f} MB; goal under {goal} {verdict(rss_mb[tool] < goal)}"
            )
        print(f"Every run counted the same MACs: {'yes' if same_work else 'NO'}")
    return 0 if small and same_work and all(ratio.met for ratio in ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
