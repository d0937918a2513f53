"""screenshot.py FILE: the page of the demo's chief, while a rank hangs."""

import sys
from pathlib import Path

from browser import Chromium
from demo import running_demo
from harness import until

with Chromium() as page, running_demo() as (_, chief):
    page.emulate(width=1200)
    page.get(chief.url)
    until(lambda: chief.get("/v1/diagnosis").json["cause"])
    page.await_text("#run", "Last report")
    page.await_count("#diagnosis .panel", 2)
    page.emulate(width=1200, height=page.element("#workers").location["y"])
    Path(sys.argv[1]).write_bytes(page.get_screenshot_as_png())
