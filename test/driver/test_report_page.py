"""The report's page in headless Chromium, used as a reader would use it."""

import json

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.report_page import CHROMIUM, NEXT_FRAME, tangle
from test.driver import named_models as models
from test.driver.named_models import profile, random
from test.harness import Module

SECTIONS = ["Summary", "Graph", "Fallbacks", "Casts", "Quantization", "Memory", "Time"]
#: A place on the canvas within a step's box, beside its text.
PLACE = """(title) => {
    const step = steps.findLast((step) => step.title.startsWith(title));
    const { camera: { x, y, zoom }, painter: { width, height } } = graphView;
    return { x: (step.x + 5 - x) * zoom + width / 2, y: (step.y + 30 - y) * zoom + height / 2 };
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """It may raise no error, break no rule of its policy, and ask for nothing but itself."""
    page = browser.new_page(viewport={"width": 1440, "height": 900}, offline=True)
    problems, requests = [], []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    page.close()
    assert problems == []
    assert len(requests) == 1 and requests[0].startswith("file:")


def write_report(model, folder, *options, feeds=None):
    """With `feeds`, it has a profile."""
    if feeds:
        profile(Module(model, folder, *options), feeds)
        options = (*options, "--profile", folder / "trace.json")
    Module(model, folder, *options, "--report", folder / "report.html")
    return (folder / "report.html").as_uri()


def visit(page, section):
    tab = page.locator("nav a", has_text=section)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    text = page.locator("main").inner_text()
    assert not any(word in text for word in ("undefined", "NaN", "[object", "Infinity", "∞"))
    return text


def column(page, number):
    return page.locator(f"main tbody td:nth-child({number})").all_text_contents()


def test_the_graph_is_clicked_searched_and_walked(page, tmp_path):
    page.goto(write_report(models.perceptron(), tmp_path))
    texts = {section: visit(page, section) for section in SECTIONS}
    assert "No profile" in texts["Time"] and "batch = 1" in texts["Memory"]
    visit(page, "Graph")
    details = page.locator("aside")
    page.locator(".canvas").click(position=page.evaluate(PLACE, "fc2"))
    expect(details.locator("h2")).to_have_text("fc2")
    expect(details).to_contain_text("shared by 2 steps")
    expect(details).to_contain_text("from act2")
    page.keyboard.press("ArrowDown")
    expect(details).to_contain_text("net.py:42")

    page.keyboard.press("/")
    page.keyboard.type("ACT matmul")
    expect(page.locator("#found")).to_have_text("2 found")
    for key, found in ("Shift+Enter", "fc2"), ("Enter", "fc1"), ("Enter", "fc2"):
        page.keyboard.press(key)
        expect(details.locator("h2")).to_have_text(found)
    visit(page, "Summary")
    assert column(page, 1) == ["fc1", "fc2"]


def test_shows_devices_fallbacks_and_errors(page, tmp_path):
    feeds = {"x": random(1, 8, 16, 16)}
    options = ["--target", "npu", "--quantize", "int8"]
    options += ["--calibrate", models.save_samples(tmp_path, **feeds)]
    page.goto(write_report(models.convolutions(), tmp_path, *options, feeds=feeds))
    texts = {section: visit(page, section) for section in SECTIONS}
    assert "simulated, so it means nothing" in texts["Summary"]
    assert "cannot run on npu: the NPU has no such operator" in texts["Fallbacks"]

    visit(page, "Fallbacks")
    page.locator("tr", has_text="running").first.click()
    expect(page.locator("aside .warning")).to_contain_text("cumulate cannot run on npu")
    page.get_by_role("button", name="Show in graph").click()
    page.evaluate(NEXT_FRAME)
    pixel = "({ x, y }) => [...graphView.painter.pen.getImageData(x, y, 1, 1).data]"
    on_cpu, on_npu = (page.evaluate(pixel, page.evaluate(PLACE, x)) for x in ("running", "conv1"))
    assert on_cpu[2] > on_cpu[0] and on_npu[0] > on_npu[2], "blue and orange"

    visit(page, "Quantization")
    decibels = dict(zip(column(page, 1), column(page, 3), strict=True))
    first, second = (float(decibels[name].split()[0]) for name in ("conv1", "conv2"))
    heights = [float(bar.get_attribute("height")) for bar in page.locator("svg rect").all()]
    assert heights[0] / heights[1] == pytest.approx(first / second, rel=0.01)


def test_the_roofline_follows_from_the_trace(page, tmp_path):
    module = Module(models.perceptron(), tmp_path)
    trace, _ = profile(module, {"x": random(4, 64)})
    summary = trace["otherData"]
    summary["limits"] |= {
        "multiply_adds": 4 * 64 * 64e6,
        "bandwidths": [{"footprint": 1, "bytes": 1e15}],
    }
    for row, microseconds in zip(summary["rows"], [2, 10, 1], strict=True):
        row["seconds"] = microseconds / 1e6
    (tmp_path / "trace.json").write_text(json.dumps(trace))
    page.goto(write_report(models.perceptron(), tmp_path, "--profile", tmp_path / "trace.json"))
    assert "reach 17% of the roofline" in visit(page, "Time")
    assert list(zip(column(page, 1), column(page, 5), column(page, 9), strict=True)) == [
        ("fc2", "10 µs", "10%"),
        ("fc1", "2 µs", "50%"),
        ("head (net.out)", "1 µs", "25%"),
    ]
    page.locator("th", has_text="Of the roofline").click()
    assert column(page, 9) == ["50%", "25%", "10%"]
    page.locator("circle").first.click()
    expect(page.locator("aside")).to_contain_text("10%, bound by arithmetic")


def test_names_stay_text(page, tmp_path):
    model = models.write_awkward(tmp_path / "<b>&'model\".onnx")
    options = ["--quantize", "w8", "--precision", "f16"]
    page.goto(write_report(model, tmp_path, *options, feeds={"v0": random(2, 32)}))
    assert page.title() == "<b>&'model\".onnx: Ingot report"
    *short, long = models.SHOWN_NAMES
    for section in SECTIONS:
        text = visit(page, section)
        if section in ("Casts", "Quantization", "Time"):
            assert set(short) <= set(column(page, 1))
            assert "longggg" in text and "gggend" in text and len(text) < len(long)
        assert page.evaluate("document.documentElement.scrollWidth") == 1440
    assert "output </script><b>" in visit(page, "Summary")
    for name in short:
        page.fill("#search", name)
        page.keyboard.press("Enter")
        assert page.locator("aside h2").text_content() == name
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        2,
        0,
    ]


def test_the_policy_forbids_markup_and_loading(browser, tmp_path):
    page = browser.new_page(offline=True)
    page.goto(write_report(models.loop(), tmp_path))
    refused = """() => new Promise((done) => {
        const rules = [];
        document.onsecuritypolicyviolation = (event) =>
            rules.push(event.effectiveDirective) === 2 && done(rules);
        try { document.body.innerHTML = "<b>"; } catch {}
        new Image().src = "data:,";
        setTimeout(() => done(rules), 5000);
    })"""
    assert sorted(page.evaluate(refused)) == ["img-src", "require-trusted-types-for"]
    page.close()


def test_stays_usable_at_5000_nodes(page, tmp_path):
    """On the reference path, where each node is a kernel. Only a small part is ever drawn."""
    page.goto(write_report(tangle(5000), tmp_path, "-O0", feeds={"v0": random(2, 16)}))
    expect(page.locator(".tile").first).to_contain_text("5,000")
    for section in "Memory", "Time":
        visit(page, section)
        assert page.locator("main tbody tr").count() < 500
        page.fill("#search", "block1234/softmax")
        expect(page.locator("main tbody tr", has_text="block1234/softmax").first).to_be_attached()
        page.fill("#search", "")
    visit(page, "Graph")
    page.fill("#search", "block1234/softmax")
    page.keyboard.press("Enter")
    page.evaluate(NEXT_FRAME)
    shown = page.evaluate("graphView.shown.map((step) => step.title)")
    assert "block1234/softmax" in shown and len(shown) < 100
    page.mouse.move(500, 500)
    before = page.evaluate("graphView.camera.y")
    page.mouse.wheel(0, 300)
    page.evaluate(NEXT_FRAME)
    assert page.evaluate("graphView.camera.y") == pytest.approx(before + 300)

    misplaced = """() => steps.filter((step) =>
        step.inputs.some((input) => input.y + input.height >= step.y) ||
        steps.some((other) => other !== step && other.y === step.y &&
            Math.abs(other.x - step.x) < BOX_WIDTH)
    ).length"""
    assert page.evaluate(misplaced) == 0
