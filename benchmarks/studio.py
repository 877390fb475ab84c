"""How long the studio takes from a click on a slider to the new face, in Chromium. It needs `pip install playwright`.

python benchmarks/studio.py faces --slider yaw [--photo FILE] [--screenshot FILE]
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
from contextlib import ExitStack

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
CLICKS = 40
# Milliseconds from the mouse's press to the frame that shows the next picture.
STOPWATCH = """() => {
    const face = document.querySelector("img[alt='The face']");
    let pressed;
    document.addEventListener("mousedown", event => pressed = event.timeStamp, {once: true, capture: true});
    window.answer = new Promise(done => face.addEventListener(
        "load", () => requestAnimationFrame(() => done(performance.now() - pressed)), {once: true}
    ));
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("--slider", default="Truncation")
    parser.add_argument("--photo", help="upload this first; the time is then that to its sketch")
    parser.add_argument("--screenshot")
    options = parser.parse_args()

    command = [sys.executable, "-m", "ganformer", "studio", "--ckpt_path", options.checkpoint]
    with ExitStack() as stack:
        server = subprocess.Popen([*command, "--port=0", "--browser=false"], stdout=subprocess.PIPE, text=True)
        stack.callback(server.terminate)
        driver = stack.enter_context(sync_playwright())
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": 1200, "height": 720})
        page.goto(re.search(r"http://\S+", server.stdout.readline())[0])
        page.wait_for_selector("img[src^=data]")
        if options.photo:
            page.locator("input[type=file]").set_input_files(options.photo)
            page.wait_for_selector(".command:has-text('--photos')", timeout=600_000)
        track = page.get_by_role("slider", name=options.slider, exact=True)
        times = []
        for click in range(CLICKS):
            page.wait_for_timeout(800 if options.photo else 150)  # Until the last picture is final.
            page.evaluate(STOPWATCH)
            track.click(position={"x": (0.2 + 0.1 * (click * 3 % 7)) * track.bounding_box()["width"], "y": 14})
            times.append(page.evaluate("window.answer"))
        print(f"Median {statistics.median(times):.0f} ms, and at most {max(times):.0f} ms, over {CLICKS} clicks")
        if options.screenshot:
            page.screenshot(path=options.screenshot)


if __name__ == "__main__":
    main()
