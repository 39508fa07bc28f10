"""Take the README's picture: Compare, on the generated practice town.

python -m benchmarks.readme_picture docs/compare.jpg
"""

import sys
import tempfile
from pathlib import Path

from tests.harness import Server, launch_browser, open_page, settle

_PICTURES_LOADED = """[...document.querySelectorAll('.rt-compare img, .rt-errors img')]
  .filter((each) => each.getBoundingClientRect().left < innerWidth)
  .every((each) => each.complete)"""


def take_picture(path: Path) -> None:
    """In a new workspace, so that it shows what a new user sees."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder)) as server,
        launch_browser() as browser,
    ):
        page = open_page(browser, server)
        page.set_viewport_size({"width": 1366, "height": 768})
        page.get_by_role("button", name="Try the practice town").click()
        for strip in range(2):
            page.locator(".rt-thumbnails").nth(strip).get_by_role("button").first.wait_for()
        page.get_by_role("combobox", name="Device").wait_for()
        page.get_by_role("textbox", name="Your name").fill("mapper")
        page.get_by_role("textbox", name="Your name").blur()
        page.locator(".leaflet-control-zoom-in").first.click()
        page.mouse.move(0, 767)
        settle(page)
        page.wait_for_function(_PICTURES_LOADED)
        page.screenshot(path=path, type="jpeg", quality=88)


if __name__ == "__main__":
    take_picture(Path(sys.argv[1]))
