"""Times a report's page of 5,000 launches, as processor time on its thread in headless Chromium."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper
from playwright.sync_api import Page, sync_playwright

CHROMIUM = "/usr/bin/chromium-headless-shell"
INGOT = Path(__file__).resolve().parent.parent / "build/bin/ingot"
NEXT_FRAME = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def tangle(count: int) -> onnx.ModelProto:
    """Softmaxes of sums of earlier values, most near and some far."""
    generator, nodes, last = np.random.default_rng(0), [], count // 2
    for i in range(1, last + 1):
        # Every fourth joins the two branches before it.
        other = i - 1 - generator.integers(i if i % 50 == 1 else min(i, 3))
        operands = [
            f"v{j}" for j in [(i - 1, i - 2), (i - 1, other), (i - 1, other), (i - 2, i - 3)][i % 4]
        ]
        nodes.append(
            helper.make_node("Mul" if i % 4 == 3 else "Add", operands, [f"s{i}"], f"block{i}/add")
        )
        nodes.append(helper.make_node("Softmax", [f"s{i}"], [f"v{i}"], f"block{i}/softmax"))
    x, y = (helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, [2, 16]) for i in (0, last))
    graph = helper.make_graph(nodes, "tangle", [x], [y])
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])


def write_page(folder: Path) -> Path:
    """On the reference path, where each node is a launch."""
    onnx.save(tangle(5000), folder / "m.onnx")
    np.savez(folder / "in.npz", v0=np.ones((2, 16), np.float32))
    for command in (
        "compile m.onnx -O0 -o m.ingot",
        "run m.ingot --inputs in.npz --profile trace.json",
        "compile m.onnx -O0 -o m.ingot --profile trace.json --report report.html",
    ):
        subprocess.run([INGOT, *command.split()], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return folder / "report.html"


def time_page(page: Page, path: Path) -> None:
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy_time() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))

    def timed(name: str, action: Callable[[], object], repeats: int = 1) -> None:
        # Opening a page starts the count anew.
        start = 0 if page.url == "about:blank" else busy_time()
        for _ in range(repeats):
            action()
            page.evaluate(NEXT_FRAME)
        print(f"{(busy_time() - start) / repeats * 1e3:6.0f} ms  {name}")

    timed(f"load {path.stat().st_size / 1e6:.1f} MB", lambda: page.goto(path.as_uri()))
    for section in "Memory", "Time", "Graph":
        timed(f"open {section}", page.locator("nav a", has_text=section).click)
        timed("search in it", lambda: page.fill("#search", "block1"))
        page.fill("#search", "")
    page.mouse.move(500, 500)
    timed("pan, a frame", lambda: page.mouse.wheel(0, 300), repeats=10)
    page.get_by_role("button", name="Fit").click()
    timed("the same, zoomed out", lambda: page.mouse.wheel(0, 100), repeats=10)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True)
        time_page(page, write_page(Path(folder)))


if __name__ == "__main__":
    main()
