"""The HTML report, as a file and in headless Chromium."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import sheet, study

import tcbridge as tc

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
MARKUP = "</script><img src=x onerror=alert(1)><!--&amp;\"'{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        (pytest.fail if os.environ.get("TCBRIDGE_REQUIRE_BROWSER") else pytest.skip)("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_report(browser, tmp_path):
    """Write and open a report. Any request, console message, script error or dialog fails the test."""
    page, path, problems = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))

    def open_(adata, **options):
        page.goto(tc.report.write(adata, path, **options).as_uri())
        assert not problems
        assert not page.evaluate("/NaN|undefined|Infinity/.test(document.querySelector('main').innerHTML)")
        return page

    yield open_
    page.close()
    assert not problems


def analysed(adata=None, method="temporal_de", **options):
    adata = study() if adata is None else adata
    getattr(tc.r if method == "limma" else tc.tl, method)(adata, **options)
    return adata


def listed(page):
    return page.locator("#gene-table td:first-child").all_text_contents()


def test_search_sort_and_click(open_report):
    adata = study()
    adata.var["symbol"] = [f"Sym{299 - index}" for index in range(300)]
    table = tc.get.results(analysed(adata)).join(adata.var)
    labels = table["symbol"] + " · " + table.index
    page = open_report(adata)
    assert page.inner_text("#n-calls") == str((table["qvalue"] < 0.05).sum())
    assert listed(page) == list(labels[:18])
    shown = page.locator("#gene-table td:nth-child(2)").all_text_contents()
    np.testing.assert_allclose(np.array(shown, dtype=float), table["qvalue"][:18], rtol=0.05)

    for ascending in (False, True):
        page.get_by_role("button", name="Peak log₂FC").click()
        assert listed(page) == list(labels[table["peak_lfc"].sort_values(ascending=ascending).index[:18]])
    page.fill("#search", " SYM29 ")
    assert (listed(page)[0], len(listed(page))) == ("Sym29 · g270", 11)

    page.get_by_role("button", name="Sym295 · g4").click()
    assert page.inner_text("#gene-name") == "Sym295 · g4"
    heights = page.locator("#gene-profile .plot path[transform]").evaluate_all(
        "marks => marks.map(mark => mark.transform.baseVal[0].matrix.f)"
    )
    assert np.corrcoef(heights, tc.get.expression(adata)[0]["g4"])[0, 1] < -0.9999
    assert page.locator("#gene-effect polygon").count() == 1
    effects = tc.get.effects(adata, genes="g4")[["lfc", "lower", "upper"]].to_numpy().T.ravel()
    np.testing.assert_allclose(page.evaluate("readEffect(view.gene)"), effects, atol=np.ptp(effects) / 400)

    page.fill("#search", "no such gene")
    assert page.inner_text("#matches") == "No gene matches."


def test_keyboard_and_narrow_screen(open_report):
    adata = analysed()
    best, page = tc.get.results(adata).index, open_report(adata)
    page.get_by_role("button", name=best[17], exact=True).focus()
    page.keyboard.press("Enter")
    assert page.inner_text("#gene-name") == best[17]
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#gene-name") == listed(page)[0] == page.inner_text(":focus") == best[18]
    page.set_viewport_size({"width": 340, "height": 700})
    page.wait_for_function("document.documentElement.scrollWidth <= 340", timeout=5000)


def test_stored_clusters_gene_sets_and_untested_genes_are_listed(open_report):
    adata = study()
    adata.X[:, :10] *= -1
    adata.X[:, 298], adata.X[:, 299] = 1, np.nan
    tc.tl.cluster(analysed(adata), n_clusters=2)
    tc.tl.enrich(adata, {MARKUP: adata.var_names[:20]})
    page = open_report(adata)
    page.locator("#cluster-charts button").last.click()
    assert listed(page) == list(tc.get.results(adata).query("cluster == 2").index)
    page.locator("#untested li", has_text="same in every sample").get_by_role("button").click()
    assert (listed(page), page.inner_text("#gene-note")) == (["g298"], "Not tested: constant.")
    page.fill("#search", "g299")
    page.select_option("#show", "status:all missing")
    assert page.inner_text("#gene-note") == "Not tested: all missing."
    assert page.inner_text("#gene-sets td") == MARKUP
    assert f"tcbridge {tc.__version__}" in page.inner_text("#methods-text")


def test_markup_in_names_shows_as_text(open_report):
    adata = study(sheet(("control", "treated", MARKUP)))
    adata.var_names, adata.obs_names = adata.var_names + MARKUP, adata.obs_names + MARKUP
    page = open_report(analysed(adata), title=MARKUP)
    assert page.locator("img").count() == 0
    page.locator("#pca .plot path[transform]").first.hover(force=True)
    for place in ("h1", "#design", "#sample-table", "#pca .legend", "#gene-name", "#methods-text", "#tip"):
        assert MARKUP in page.text_content(place)
    assert listed(page)[0].endswith(MARKUP)


def counts_with_baseline():
    obs = sheet()
    adata = study(obs.assign(condition=obs["condition"].where(obs["time"] > 0, "start")))
    adata.X = np.random.default_rng(0).poisson(2 ** (adata.X - 3))
    return adata


@pytest.mark.parametrize(
    ("method", "make", "options", "expected"),
    [
        ("temporal_de", counts_with_baseline, {}, "trimmed mean of M values"),
        ("temporal_de", lambda: study(sheet(["treated"])), {"condition_key": None}, "no genes at q < 0.05"),
        ("moderated_f", lambda: study(n_genes=1), {}, "Smyth 2004"),
        ("betr", study, {}, "Aryee et al. 2009"),
        ("mb", study, {}, "no gene is called"),
        ("edge", study, {}, "Storey et al. 2005"),
        ("pca_de", lambda: study(sheet(times=range(9), replicates=1)), {}, "SD over time"),
        ("pca_de", study, {"condition_key": None}, "no gene is called"),
        pytest.param("limma", study, {}, "by running in R: ", marks=pytest.mark.r),
    ],
)
def test_any_result_opens(open_report, method, make, options, expected):
    page = open_report(analysed(make(), method, **options))
    assert expected in page.text_content("main")
    assert page.locator("#gene-profile polyline").count() >= 1


@pytest.mark.parametrize(("n_genes", "replicates"), [(200_000, 2), (4000, 125)])
def test_large_studies_stay_small_and_say_what_is_left_out(open_report, tmp_path, n_genes, replicates):
    adata = study(sheet(replicates=replicates), n_genes=n_genes, n_changed=2000)
    adata.X[:, -1] = 0
    page = open_report(analysed(adata, "moderated_f", replicate_key=None))
    assert (tmp_path / "report.html").stat().st_size < 6e6
    assert ("60,000 of the 200,000 genes" if n_genes > 60_000 else "have curves") in page.inner_text(
        "#left-out"
    )
    page.locator("#untested button").click()
    assert listed(page) == [adata.var_names[-1]]
    assert "not in this file" in page.inner_text("#gene-note")


def test_writing_changes_nothing_else_and_is_repeatable(tmp_path):
    adata = analysed()
    before = pickle.dumps((adata.X, adata.uns, adata.varm["temporal_de"].to_csv(), list(adata.varm)))
    first = tc.report.write(adata, tmp_path / "new" / "report.html").read_bytes()
    assert pickle.dumps((adata.X, adata.uns, adata.varm["temporal_de"].to_csv(), list(adata.varm))) == before
    with pytest.raises(tc.InputError, match="no result under 'betr'"):
        tc.report.write(adata, tmp_path / "new" / "report.html", "betr")
    with pytest.raises(tc.InputError, match=r"does not end in \.html"):
        tc.report.write(adata, tmp_path / "new" / "study.h5ad")
    assert [path.read_bytes() for path in (tmp_path / "new").iterdir()] == [first]

    adata.write_h5ad(tmp_path / "study.h5ad")
    script = (
        "import sys, tcbridge as tc; tc.report.write(tc.read('study.h5ad'), 'again.html');"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "again.html").read_bytes().endswith(first[first.index(b"</main>") :])
