"""screenshot.py FILE: the page of the demo's chief, just after a rank has failed."""

import sys
import time
from pathlib import Path

from browser import Browser
from demo import running_demo
from harness import until

with Browser() as page, running_demo() as (_, chief):
    page.emulate(width=1200)
    page.get(chief.url)
    until(lambda: chief.get("/v1/roster").json["first_failure"])
    page.await_text("#first-failure")
    time.sleep(4)  # for the restart to take up some of the timeline
    page.emulate(width=1200, height=page.execute_script("return document.body.scrollHeight"))
    Path(sys.argv[1]).write_bytes(page.get_screenshot_as_png())
