"""A headless Chromium with a throw-away profile. Without one a test is skipped, but not in CI."""

import os
import shutil
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

_PATIENCE_MS = 60_000


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if program is None:
        is_installed_by_ci = os.environ.get("CI") and sys.platform == "linux"
        (pytest.fail if is_installed_by_ci else pytest.skip)("needs chromium on PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def page_at(browser, url, **options):
    """Fails at its end if a script raised, or the content security policy had to block anything."""
    faults = []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(_PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(url)
        yield page
    assert faults == []
