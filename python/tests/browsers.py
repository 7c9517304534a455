"""A running explorer, and the system's Chromium to look at it with."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

_IS_SETTLED = "() => !document.querySelector('[aria-busy], .chart:not([data-drawn])')"


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium")
    assert program, "chromium is not on the PATH; `scripts/setup pytest` installs it"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as one,
    ):
        yield one


@contextmanager
def exploring(url: str, *arguments: str) -> Iterator[str]:
    """Runs `bitmill explore` on the server at `url`, and gives the address that it prints."""
    command = [sys.executable, "-m", "bitmill", "--url", url, "explore", "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout and (line := process.stdout.readline())
            yield line.split()[-1].rstrip("/")
        finally:
            process.kill()


def settle(page: Page) -> None:
    """Waits until every report has come, and its chart is drawn."""
    page.wait_for_function(_IS_SETTLED)
