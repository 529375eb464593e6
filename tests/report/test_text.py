import pytest

from systola.errors import printable
from systola.report import text
from systola.report.terminal.sweep import key_title


@pytest.mark.parametrize(
    ("show", "value", "expected"),
    [
        (text.duration, 0.0173, "17.3 ms"),
        (text.duration, 0.00099996, "1.00 ms"),
        (text.duration, 9.996e-6, "10.0 µs"),
        (text.duration, 4321.0, "4,321 s"),
        (text.energy, 2.5e9, "2.50 mJ"),
        (text.power, 0.296, "296 mW"),
        (text.size, 0, "0 B"),
        (text.size, 64, "64 B"),
        (text.count, 4_089_184_256, "4.09 G"),
        (text.figure, 99.96, "100"),
        (text.figure, 0.00002, "2.00e-05"),
        (text.percent, 0, "0%"),
        (text.percent, 1e-7, "<0.1%"),
        (text.percent, 0.042, "4.2%"),
        (text.percent, 0.426, "43%"),
        (text.percent, 0.99999, "99.9%"),
        (text.percent, 1, "100%"),
        (printable, "a\x1b[2J\n\u202e層", "a\\x1b[2J\\n\\u202e層"),
    ],
)
def test_wording(show, value, expected):
    assert show(value) == expected


def test_a_sweeps_heading_says_which_key_it_is():
    keys = ("dram.bandwidth_gb_s", "software.kv_reread_gb_s", "system.link_gb_s", "clock_ghz")
    assert list(map(key_title, keys)) == ["dram GB/s", "kv_reread GB/s", "link GB/s", "GHz"]
