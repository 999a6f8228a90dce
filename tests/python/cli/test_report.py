"""report.html, opened from a file in a real browser."""

import base64
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support.cli_data import make_table, run, write_genotypes

import leanforest

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

MARKUP = '</td><script>alert(1)</script> $x^$ "身長"'
LEVEL = "<img src=x onerror=alert(1)>\x1b"


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser):
    """Every report must show all its images, fit a phone, and fetch and run nothing."""

    def check_and_open():
        address, events = Path("out/report.html").absolute().as_uri(), []
        page.on("request", lambda request: events.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(str(event)))
        page.goto(address)
        assert [event for event in events if not event.startswith("data:")] == [address]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert page.locator("script").count() == 0
        return page

    page = browser.new_page(viewport={"width": 400, "height": 800})
    yield check_and_open
    page.close()


def sections(page):
    return page.evaluate("[...document.querySelectorAll('section')].map(each => each.id)")


def text_in_images(page):
    sources = page.evaluate("[...document.images].map(image => image.src)")
    images = (ElementTree.fromstring(base64.b64decode(each.partition(",")[2])) for each in sources)
    return {text for image in images for text in image.itertext()}


def test_a_selection_is_shown_with_names_and_levels_as_text(open_report, capsys):
    table = make_table().rename(columns={"site": MARKUP, "y": "<b>y"}).replace("B2", LEVEL)
    table.to_csv("data.csv", index=False)
    command = "select data.csv --target '<b>y' -k 2 --folds 2 --seed 7 --out out"
    run(command)
    page = open_report()
    assert sections(page) == ["error", "features", "size", "dependence", "run"]
    assert page.inner_text("h1") == "2 features selected for <b>y"
    names = page.locator(".name").all_inner_texts()
    assert MARKUP in names and names == pd.read_csv("out/selected.csv")["feature"].tolist()
    assert any("1.00" in cell for cell in page.locator(".substitutes").all_inner_texts())
    printed = [line.split()[-2] for line in capsys.readouterr().out.splitlines()[-3:]]
    assert page.locator(".card b").all_inner_texts() == printed
    details = page.locator("#run dd").all_inner_texts()
    assert details[:3] == [f"leanforest {command}", "7", f"leanforest {leanforest.__version__}"]
    assert {LEVEL[:-1], "007", "All 6 features"} <= text_in_images(page)


def test_variants_are_placed_along_the_genome(open_report):
    write_genotypes(Path())
    run("select g.bed --phenotypes traits.csv --target y --covariates sex -k 2 --folds 0 --out out")
    page = open_report()
    assert sections(page) == ["error", "features", "genome", "dependence", "run"]
    assert "Not measured" in page.inner_text("#error")
    assert "1:8,000" in page.inner_text("#features") and "covariate" in page.inner_text("#features")
    assert {"Chromosome", "X", "rs7"} <= text_in_images(page)


@pytest.mark.parametrize(
    ("kind", "n_classes"),
    [("forest", 9), ("regularized", 3), ("boosting", 2), ("componentwise", 3)],
)
def test_every_kind_of_model_has_a_report_and_a_rerun_repeats_it(kind, n_classes):
    table = make_table()[["x", "site", "y"]]
    table["y"] = pd.qcut(table["y"], n_classes, labels=False)
    table["flag"], table["day"] = (
        table["y"] > 0,
        np.datetime64("2024-01-01") + table["y"].to_numpy("m8[D]"),
    )
    table.to_csv("data.csv", index=False)
    pages = []
    for _ in range(1 + (kind == "forest")):
        run(f"fit data.csv --target y --model {kind} --folds 0 --out out")
        pages.append(Path("out/report.html").read_text("utf-8"))
    assert "Most important features" in pages[0] and 'alt="Dependence on' in pages[0]
    assert len(set(pages)) == 1
