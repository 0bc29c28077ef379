"""Take docs/serve.png from a running `parlai-kg serve`. It needs `chromium` on PATH.

python docs/serve_screenshot.py http://127.0.0.1:8080/ "Where do otters live?" "What do they eat?"
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("link", help="The link that the server printed.")
    parser.add_argument("messages", nargs="+", help="What to say, in order.")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("serve.png"))
    parser.add_argument("--width", type=int, default=860)
    parser.add_argument("--scheme", choices=("light", "dark"), default="light")
    args = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        size = {"width": args.width, "height": 400}
        page = browser.new_page(viewport=size, color_scheme=args.scheme, device_scale_factor=1.5)
        page.goto(args.link)
        for count, message in enumerate(args.messages, 1):
            page.get_by_label("Your message").fill(message)
            page.keyboard.press("Enter")
            expect(page.locator(".said")).to_have_count(count, timeout=120_000)
        out_of_view = page.locator("#scroller").evaluate("each => each.scrollHeight - each.clientHeight")
        page.set_viewport_size({**size, "height": size["height"] + out_of_view})
        page.screenshot(path=args.output)
        browser.close()
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()
