"""Take docs/serve.png: a chat over the demo's documents. It needs `chromium` on PATH.

python docs/serve_screenshot.py [MODEL] [--say MESSAGE ...] [any flag of parlai-kg serve]
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from parlai_kg.corpora.demo import FOLDER

MESSAGES = ("What do sea otters eat?", "How do they stay warm?", "Who discovered them?")


def photograph(link: str, args: argparse.Namespace) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        size = {"width": args.width, "height": 400}
        page = browser.new_page(viewport=size, color_scheme=args.scheme, device_scale_factor=1.5)
        page.goto(link)
        for count, message in enumerate(args.say, 1):
            page.get_by_label("Your message").fill(message)
            page.keyboard.press("Enter")
            expect(page.locator(".said")).to_have_count(count, timeout=120_000)
            print(f"{message}\n  {page.locator('.said').last.inner_text()}")
        out_of_view = page.locator("#scroller").evaluate("each => each.scrollHeight - each.clientHeight")
        page.set_viewport_size({**size, "height": size["height"] + out_of_view})
        page.screenshot(path=args.output)
        browser.close()
    print(f"Wrote {args.output}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--say", nargs="+", default=MESSAGES, metavar="MESSAGE")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("serve.png"))
    parser.add_argument("--width", type=int, default=860)
    parser.add_argument("--scheme", choices=("light", "dark"), default="light")
    args, flags = parser.parse_known_args()
    serve = [Path(sys.executable).with_name("parlai-kg"), "serve", "--documents", FOLDER / "documents", "--port", "0"]
    with subprocess.Popen([*serve, *flags], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            photograph(server.stdout.readline().removeprefix("Chat: ") or sys.exit("The server did not start."), args)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
