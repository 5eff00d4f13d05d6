"""Tests of `report.html`, in a real Chromium."""

import os
import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.base.errors import Exit
from harness.model import Drift, Listed, Outcome, Problem, Verdict
from harness.reports import html
from harness.runs.merge import merge_runs
from tests.support.runs import broken, failed, fixed, make_run, missing, passed, skipped

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--disable-gpu"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (path := next(filter(None, found), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=path, args=QUIET, timeout=180_000)
        yield started
        started.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open the page of some runs. The page must raise nothing, and ask for nothing but itself."""
    contexts, faults = [], []

    def open_page(*runs, address="", **settings):
        path = tmp_path / "report.html"
        path.write_bytes(html.render(merge_runs(runs)))
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda asked: path.name in asked.url or faults.append(asked.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def sample(**fields):
    return make_run(
        fixed("t/test_a.py::test_fixed", "Was wrong."),
        passed("t/test_a.py::test_fine", duration=2.0),
        broken("t/test_a.py::test_known", "No accumulate."),
        *(
            failed(f"t/test_b.py::test_shape[it's {n}]", f"bad {n}", "ValueError", f"E  bad {n}")
            for n in range(300)
        ),
        failed("t/test_b.py::test_value", details="> assert 1 == 2", output="printed this"),
        failed("t/test_b.py::test_boom", "", "SIGSEGV", outcome=Outcome.CRASHED, worker=1),
        skipped("t/test_c.py::test_skipped"),
        missing("t/test_c.py::test_missing"),
        **fields,
    )


def rows(page):
    return page.locator("#table .toggle")


@pytest.mark.slow
def test_regressions_come_first_by_cause_with_a_command_to_copy(show):
    page = show(sample(seed=3, packages={"numpy": "2.5.0"}), permissions=["clipboard-read"])
    expect(page.locator("main h2").first).to_have_text("Regressions")
    causes = page.locator("#regression summary")
    expect(causes).to_have_count(3)
    expect(causes.first).to_have_text("ValueError: bad 0300 tests")
    page.get_by_role("button", name="test_shape[it's 1]").click()
    expect(page.locator("#regression pre")).to_have_text("E  bad 1")
    page.locator("#regression .copy").click()
    expect(page.locator("#regression .copy")).to_have_text("Copied")
    assert shlex.split(page.evaluate("navigator.clipboard.readText()")) == [
        *["harness", "run", "cpu", "--python", "3.12", "--seed", "3", "--"],
        "t/test_b.py::test_shape[it's 1]",
    ]
    causes.filter(has_text="assert 1 == 2").click()
    expect(page.locator("#regression")).to_contain_text("printed this")
    expect(page.locator("#environment .packages")).to_have_text("numpy2.5.0")


@pytest.mark.slow
def test_filters_and_search_narrow_the_findings_and_the_table(show):
    page = show(sample())
    page.get_by_role("button", name="1 Broken").click()
    expect(rows(page)).to_have_text(["t/", "test_a.py", "test_known"])
    expect(page.locator("#findings summary")).to_have_count(0)
    rows(page).last.click()
    expect(page.locator("#table .entry")).to_have_text("Ledger entry, line 3No accumulate.")
    page.get_by_role("button", name="1 Fixed").click()
    expect(page.locator("#matches")).to_have_text("2 of 307 tests")
    page.fill("#search", "WRONG")
    expect(rows(page).last).to_have_text("test_fixed")
    page.reload()
    expect(page.locator("#matches")).to_have_text("1 of 307 tests")
    page.fill("#search", "nothing like it")
    expect(page.locator("#table tbody")).to_have_text("No test matches.")


@pytest.mark.slow
def test_the_keyboard_alone_reaches_a_traceback(show):
    page = show(sample())
    page.keyboard.press("/")
    page.keyboard.type("test_value")
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.locator("#table .toggle:focus").count():
            break
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#table pre").first).to_have_text("> assert 1 == 2")
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    expect(rows(page)).to_have_text(["t/", "test_b.py"])
    expect(rows(page).last).to_be_focused()


@pytest.mark.slow
def test_the_timeline_has_a_lane_for_each_worker_and_marks_crashes(show):
    page = show(sample())
    expect(page.locator("#timeline .names div")).to_have_text(["worker 0", "worker 1"])
    page.get_by_role("button", name="crashed: t/test_b.py::test_boom").click()
    expect(page.locator("#timeline pre")).to_have_text("SIGSEGV")
    pixel = "c => [...c.getContext('2d').getImageData(c.width / 2, 5, 1, 1).data]"
    red, green, *_ = page.locator("canvas").evaluate(pixel)
    assert green > 2 * red


@pytest.mark.slow
def test_it_follows_the_systems_colours_and_can_be_switched(show):
    page = show(sample(), color_scheme="dark")
    brightness = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(brightness) < 50
    page.click("#theme")
    assert page.evaluate(brightness) > 200


@pytest.mark.slow
def test_several_runs_make_a_matrix(show):
    page = show(
        make_run(passed("t.py::test_a"), packages={"numpy": "2.4"}, runner="a"),
        make_run(failed("t.py::test_a"), packages={"numpy": "2.5"}, runner="b"),
    )
    expect(page.locator("#table thead")).to_contain_text("cpu-3.12 (a)greencpu-3.12 (b)red")
    expect(page.locator("#table tbody tr").last.locator(".badge")).to_have_text(["pass", "failed"])
    expect(page.locator("#regression summary")).to_contain_text("Fails only with numpy 2.5")


@pytest.mark.slow
def test_hostile_text_stays_text(show):
    text = "</script><script>alert(1)</script><img src=x onerror=alert(2)><!--{{script}}'\"&amp;"
    name = f"{text}/a.py::__proto__::test[{text}]"
    entry = Listed(text, 1, "javascript:alert(3)")
    page = show(
        make_run(
            failed(name, text, text, text, output=text, notes=(text,), listed=entry),
            passed("constructor::toString", verdict=Verdict.FIXED, reason=text),
            passed("constructor::toString[\x1b\n]"),
            problems=(Problem(text, Exit.CODE, text, text),),
            drift=(Drift(text, text, text),),
            **dict.fromkeys(("suite", "runner", "plugin_summary", "id"), text),
            **{"warnings": (text,), "packages": {text: text}, "variables": {text: text}},
        )
    )
    expect(page.locator("#regression .result code").first).to_have_text(name)
    expect(page.locator("#regression .entry")).to_contain_text("javascript:alert(3)")
    expect(page.locator("img, main a")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)
    assert text in page.title()
    assert shlex.split(page.locator("#regression .command code").inner_text())[-1] == name


@pytest.mark.slow
def test_without_scripts_it_still_says_what_is_red(show):
    text = show(sample(), java_script_enabled=False).inner_text("body")
    assert "302 regressions" in text
    assert "t/test_b.py::test_boom" in text


@pytest.mark.slow
def test_with_100_000_results_only_a_screenful_is_drawn_and_any_can_be_found(show):
    names = [f"t/test_{n % 4}.py::test_f{n % 8}[case-{n}]" for n in range(100_000)]
    tests = [(passed if n % 5 else failed)(name, started=n / 1000) for n, name in enumerate(names)]
    page = show(make_run(*tests))
    expect(page.locator("#matches")).to_have_text("100,000 tests")
    rows(page).filter(has_text="test_f0").click()
    page.locator("#table .more").click()
    assert 600 < rows(page).count() < 700
    assert page.locator("*").count() < 10_000
    page.fill("#search", "case-99999]")
    expect(rows(page)).to_have_text(["t/", "test_3.py", "test_f7", "[case-99999]"])


def test_each_cause_keeps_its_traceback_when_the_page_has_no_room_for_all(monkeypatch):
    monkeypatch.setattr(html, "DETAIL_BYTES", 2000)
    many = [failed(f"a{n}", f"bad {n}", details=f"{n} {'x' * 400}") for n in range(500)]
    page = html.render(merge_runs([make_run(*many, failed("z", "rare", details="its own"))]))
    assert b"its own" in page
    assert page.count(b"x" * 400) < 10
