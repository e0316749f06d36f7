import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.review.client import Review


@pytest.fixture
def review(workspace):
    with Review(workspace) as running:
        yield running


@pytest.fixture(scope="module")
def browser(real_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", real_home)  # where Playwright keeps its own Chromium
        patch.delenv("XDG_CACHE_HOME")
        playwright = sync_playwright().start()
    try:
        found = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(found).exists() and not os.environ.get("WEBFACE_NEEDS_BROWSER"):
            pytest.skip("there is no Chromium; `make browser` installs one")
        yield playwright.chromium.launch(executable_path=found)
    finally:
        playwright.stop()


@pytest.fixture
def page(browser):
    """It fails the test for any script error, and for any request that is not for loopback."""
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        opened, faults = context.new_page(), []
        opened.on("pageerror", faults.append)
        opened.on("dialog", faults.append)
        opened.on(
            "request",
            lambda asked: (
                asked.url.startswith(("http://127.0.0.1:", "file:", "data:")) or faults.append(asked)
            ),
        )
        yield opened
        assert faults == []
