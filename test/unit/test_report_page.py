"""The page of `mirtools report --html` in Chromium: the one on PATH, or $CHROMIUM."""

import gzip
import os
import shutil

import pytest
from support import CORPUS, mirtools
from test_report import LOOP, MARKUP, assembly

from mirtools.report import report_file

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in $CHROMIUM"
    with sync_playwright() as playwright:
        # Chromium refuses to start its sandbox as root.
        yield playwright.chromium.launch(
            executable_path=program, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page for some inputs. It must load nothing else and raise no error or dialog."""
    path, requests, complaints = tmp_path / "page.html", [], []

    def open_page(*inputs, width=1200, **options):
        assert mirtools("report", *inputs, "--html", path).returncode == 0
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert (requests, complaints) == ([path.as_uri()], [])


@pytest.fixture
def pair(tmp_path):
    paths = [tmp_path / "default.s", tmp_path / "coexec.s"]
    for path in paths:
        packed = CORPUS / "simulated" / f"attn_f16_128x64_d128_w4_s2.{path.name}.gz"
        path.write_bytes(gzip.decompress(packed.read_bytes()))
    return paths


@pytest.mark.parametrize("scripts", [True, False])
def test_before_is_above_after_and_every_bar_is_at_its_cycle(show, pair, scripts):
    page = show(*pair, java_script_enabled=scripts)
    loops = [report_file(path).functions[0].loops[0] for path in pair]
    charts = page.locator(".chart").all()
    assert [chart.locator("b").inner_text() for chart in charts] == ["before", "after"]
    above, below = (chart.bounding_box() for chart in charts)
    assert above["y"] + above["height"] <= below["y"]
    for chart, loop in zip(charts, loops, strict=True):
        assert chart.locator(".unit rect").count() == loop.instructions
        track = chart.locator(".matrix svg").bounding_box()
        pixels = track["width"] / max(loop.cycles for loop in loops)
        issues = [timing.issue for _, timing in loop.timeline if timing.unit == "matrix"]
        bar = chart.locator(".matrix rect").nth(20).bounding_box()
        assert bar["x"] + bar["width"] / 2 - track["x"] == pytest.approx(
            (issues[20] + 4) * pixels, abs=1
        )
        stalls = chart.locator(".stall .label i").all_inner_texts()
        assert sum(map(int, stalls)) == sum(loop.stalls.values())
        assert chart.locator(".pressure .label i").inner_text() == str(loop.pressure.vector)
        assert chart.locator(".pressure .vector").bounding_box()["height"] > 30


def test_zoom_axis_and_tooltip(show, pair):
    page = show(*pair)
    bar = page.locator(".matrix rect").nth(20)
    narrow = bar.bounding_box()["width"]
    for _ in range(3):
        page.get_by_label("zoom in").click()
    assert bar.bounding_box()["width"] > 5 * narrow
    bar.hover()
    tip = page.locator("#tip").inner_text()
    assert tip.startswith("v_wmma_f32_16x16x32_f16")
    tick, axis = page.locator(".axis span").nth(2), page.locator(".axis").bounding_box()
    cycles = int(page.locator(".timeline").get_attribute("data-cycles"))
    place = (tick.bounding_box()["x"] - axis["x"]) / axis["width"]
    assert place * cycles == pytest.approx(int(tick.inner_text()), abs=0.5)
    page.get_by_label("zoom fit").click()
    assert bar.bounding_box()["width"] == pytest.approx(narrow)
    assert page.locator("#tip").is_hidden()


def test_markup_in_names_stays_text_even_on_a_phone(show, tmp_path):
    path = tmp_path / "<i>.s"
    path.write_text(assembly(f'.file 1 "<img src=y>.py"\n.loc 1 3 1\n{LOOP}', MARKUP))
    page = show(path, width=400)
    assert page.locator("h1").inner_text() == MARKUP
    assert page.title() == str(path)
    page.locator(".matrix rect").hover()
    assert "<img src=y>.py:3" in page.locator("#tip").inner_text()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
