"""The files in `ip/`: their texts, and their licence."""

from pathlib import Path, PurePosixPath

IP_FOLDER = Path(__file__).parents[1] / "ip"
LICENCE = "SPDX-License-Identifier: Apache-2.0"
COMMENTS = {
    **dict.fromkeys((".sv", ".v", ".cpp"), "// {}\n"),
    **dict.fromkeys((".c", ".h"), "/* {} */\n"),
    **dict.fromkeys((".xdc", ".sdc", ".core", "Makefile"), "# {}\n"),
}
CORE_OPENING = "CAPI=2:\n"
"""FuseSoC knows a core by this first line."""


def ip_text(name: str) -> str:
    return (IP_FOLDER / name).read_text("utf-8")


def licensed(name: str, text: str) -> str:
    path = PurePosixPath(name)
    opening = CORE_OPENING * text.startswith(CORE_OPENING)
    comment = COMMENTS.get(path.suffix or path.name, "").format(LICENCE)
    return opening + comment + text.removeprefix(opening)
