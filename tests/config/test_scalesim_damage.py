"""Damaged design and topology files give a result or one message, and nothing else."""

import random

import pytest

from systola.config import NPUConfig
from systola.config.template import as_toml
from systola.errors import SystolaError
from systola.workload import load_workload

CFG = (
    "[general]\nrun_name = a\n[architecture_presets]\nArrayHeight: 8\nArrayWidth: 16\n"
    "IfmapSramSzkB: 64\nFilterSramSzkB: 64\nOfmapSramSzkB: 64\nIfmapOffset: 0\nDataflow: ws\n"
    "Bandwidth: 10\n[run_presets]\nInterfaceBandwidth: USER\n"
)
CONV = (
    "Layer,IFMAP Height,IFMAP Width,Filter Height,Filter Width,Channels,Num Filter,Strides,\n"
    "first,30,30,3,3,3,16,2,\nsecond_DP,14,14,3,3,16,16,1,\nthird,9,9,3,3,1,1,1,#dw\n"
)
GEMM = "Layer,M,N,K,\nfirst,128,64,32,\nsecond,1,10,64,2:4,\n"
SPLINTERS = [
    *(bytes([byte]) for byte in b"\0\xff\r\n\t ,;:=#\"'[]{}.-0"),
    *(text.encode() for text in ("nan", "1e999", "²", "٣", "\ufeff", "\x1b[2J", "9" * 5000)),
]


def damaged(content):
    yield from (content[:end] for end in range(0, len(content), 1 + len(content) // 150))
    generator = random.Random(0)
    for _ in range(400):
        mutant = bytearray(content)
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(len(mutant))
            splinter = generator.choice([*SPLINTERS, generator.randbytes(2), content[start:]])
            mutant[start : start + generator.randrange(4)] = splinter
        yield bytes(mutant)


@pytest.mark.parametrize(
    ("name", "text", "load"),
    [
        ("chip.cfg", CFG, NPUConfig.load),
        ("chip.toml", None, NPUConfig.load),
        ("conv.csv", CONV, load_workload),
        ("gemm.csv", GEMM, load_workload),
    ],
    ids=["cfg", "toml", "conv", "gemm"],
)
def test_a_damaged_file_is_read_or_refused(tmp_path, name, text, load):
    path = tmp_path / name
    mutants = list(damaged((text or as_toml(NPUConfig.load(), tmp_path)).encode()))
    messages = []
    for mutant in mutants:
        path.write_bytes(mutant)
        try:
            load(path)
        except SystolaError as error:
            messages.append(str(error))
    assert 0 < len(messages) < len(mutants)
    assert [message for message in messages if not message.isprintable()] == []
