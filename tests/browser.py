"""Fixtures that open a page in the system's Chromium. A missing browser fails; it never skips."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium")
    assert path, "no chromium on PATH; `make test` installs it"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@pytest.fixture
def open_page(chromium):
    """Open a file offline. The test fails if the page logs an error or asks for anything else."""
    context = chromium.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(10_000)
    faults = []

    def open_file(path):
        page, address = context.new_page(), path.resolve().as_uri()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda request: request.url != address and faults.append(request.url))
        page.goto(address)
        return page

    yield open_file
    context.close()
    assert not faults
