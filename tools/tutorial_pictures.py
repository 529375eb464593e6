"""Retake the tutorial's pictures. Needs Chromium.

A chapter that shows images/NAME.png has a command that writes NAME.html; the picture is that
page's first chart.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

TUTORIAL = Path(__file__).resolve().parents[1] / "docs" / "tutorial"
WINDOW = {"width": 820, "height": 900}


def run_commands(chapter: str, folder: str) -> None:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for block in MarkdownIt().parse(chapter):
        if block.type == "fence" and block.info == "sh":
            command = ["bash", "-e", "-c", block.content]
            subprocess.run(command, cwd=folder, env={**os.environ, "PATH": path}, check=True)


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport=WINDOW, offline=True)
        for path in sorted(TUTORIAL.glob("*.md")):
            chapter = path.read_text("utf-8")
            for name in re.findall(r"\(images/([\w-]+)\.png\)", chapter):
                with TemporaryDirectory() as folder:
                    run_commands(chapter, folder)
                    page.goto(Path(folder, f"{name}.html").as_uri())
                    page.add_style_tag(content=".save { display: none }")
                    chart = page.locator(".chart").first
                    chart.locator("svg, canvas").first.wait_for()
                    chart.screenshot(path=TUTORIAL / "images" / f"{name}.png")


if __name__ == "__main__":
    main()
