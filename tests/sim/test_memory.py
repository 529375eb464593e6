import numpy as np
import pytest

from systola import Memory, SystolaError


def test_transfers_are_counted_timed_and_priced():
    memory = Memory(1024, bandwidth_gb_s=16, latency_ns=100, energy_pj_per_byte=5)
    assert memory.write(np.int64(512)) == 132
    assert [memory.read(64), memory.read(32)] == [104, 102]
    assert (memory.reads, memory.read_bytes, memory.writes, memory.write_bytes) == (2, 96, 1, 512)
    assert (memory.busy_ns, memory.energy_pj, memory.free_bytes) == (338, 3040, 512)
    memory.reset()
    assert (memory.busy_ns, memory.energy_pj, memory.free_bytes) == (0, 0, 1024)


def test_overfilling_is_refused_and_changes_nothing():
    memory = Memory(100, 1)
    memory.write(60)
    with pytest.raises(SystolaError, match="cannot write 41 bytes: the memory has 40 free"):
        memory.write(41)
    assert (memory.used_bytes, memory.writes) == (60, 1)
    memory.free(10)
    memory.write(50)
    assert memory.free_bytes == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Memory(0, 1), "size_bytes = 0"),
        (lambda: Memory(8, 0), "bandwidth_gb_s = 0"),
        (lambda: Memory(8, 1, float("nan")), "latency_ns"),
        (lambda: Memory(8, 1).read(9), "cannot read 9"),
        (lambda: Memory(8, 1).free(1), "cannot free 1"),
        (lambda: Memory(8, 1).write(-1), "at least 0"),
        (lambda: Memory(8, 1).write(1.5), "whole number"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(SystolaError, match=message):
        call()
