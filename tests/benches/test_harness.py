"""The benchmark harness runs, and the published figures follow from its result files."""

import sys
from statistics import geometric_mean

import pytest
from support.paths import ROOT

# The benchmarks are not installed with the package.
sys.path.append(str(ROOT))

from benches.__main__ import PUBLISHED, main
from benches.datasets import PANEL_TABLES, SIMULATED_PANEL_TABLES, TABLES, TUNED
from benches.harness import report, results
from benches.harness.results import Key, Result
from benches.harness.runner import median_interval
from benches.suites import OPERATIONS
from benches.suites.cases import SUITES


def published(*suites):
    return results.by_row(r for suite in suites for r in results.read(PUBLISHED / f"{suite}.csv"))


def test_a_tiny_job_runs_beside_a_baseline(tmp_path, capsys, monkeypatch):
    # Here the baseline is this very build, however it is found.
    monkeypatch.setattr("benches.__main__.BASELINE_ENVIRONMENT", {})
    options = ["--quick", "--samples", "2", "--baseline", sys.executable, "--out", str(tmp_path)]
    assert main(["changes", "--only", "fit/wide_200", *options]) == 0

    ours, baseline = results.read(tmp_path / "changes.csv")
    assert ours.key == baseline.key == Key("fit", "wide_200", 1)
    assert ours.samples == baseline.samples == 2
    assert ours.error == baseline.error > 0
    assert baseline.ratio_low <= baseline.ratio <= baseline.ratio_high
    assert "| fit/wide_200/1 |" in capsys.readouterr().out


@pytest.mark.parametrize(("high", "slower"), [(0.9, True), (1.1, False)])
def test_a_row_is_slower_only_over_its_whole_interval(high, slower):
    key = Key("fit", "cells", 1)
    pair = [Result(*key, "leanforest", 1.0), Result(*key, "baseline", 0.8, 0.8, 0.7, high)]
    assert ("--only fit/cells/1" in report.render(results.by_row(pair), TUNED)) == slower


def test_the_interval_is_the_sign_tests():
    assert median_interval(range(1, 6)) == (1, 5)
    assert median_interval(range(1, 16)) == (4, 12)


def test_every_operation_and_table_is_in_a_suite():
    cases = [case for suite in SUITES.values() for case in suite]
    assert {operation for case in cases for operation in case.operations} == OPERATIONS.keys()
    assert {case.table for case in cases} == TABLES.keys()
    assert not {case.table for case in SUITES["untuned"]} & TUNED


def test_the_manuals_summary_follows_from_the_results():
    summary = report.summary(published("untuned", "tuned"), TUNED)
    assert f"\n\n{summary}\n\n" in (ROOT / "docs" / "benchmarks.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("job", "operation"),
    [
        ("Fitting forests", "fit"),
        ("Predicting with them", "predict"),
        ("Regularized forests", "fit_regularized"),
        ("Tree boosting", "boost_trees"),
        ("Saving a forest", "save"),
    ],
)
def test_the_readmes_ratios_follow_from_the_untuned_tables(job, operation):
    mean, worst = report.mean_and_worst(report.ratios_by_operation(published("untuned"))[operation])
    assert f"| {job} | {mean} | {worst} |" in (ROOT / "README.md").read_text("utf-8")


def quality_lines(operation, methods):
    ratios = report.error_ratios(published("selection"))
    for label, tables in {
        "Set aside": PANEL_TABLES.keys() - TUNED,
        "Used in the design": PANEL_TABLES.keys() & TUNED,
        "Simulated": SIMULATED_PANEL_TABLES.keys(),
    }.items():
        rows = {table: ratios[Key(operation, table, 1)] for table in tables}
        means = [
            geometric_mean(row[name] for row in rows.values()) for name in [*methods, report.BEST]
        ]
        worst = max(rows, key=lambda table: rows[table][report.BEST])
        figures = " | ".join(f"{mean:.3f}" for mean in means)
        yield f"| {label} | {len(rows)} | {figures} | {rows[worst][report.BEST]:.3f} {worst} |"


@pytest.mark.parametrize(
    ("operation", "methods"),
    [
        ("panel", ["lasso", "abess", "elimination", "mRMR", "boosted", "guided"]),
        ("all_features", ["ridge", "lasso", "forest"]),
    ],
)
def test_the_manuals_quality_tables_follow_from_the_results(operation, methods):
    lines = "\n".join(quality_lines(operation, methods))
    assert lines in (ROOT / "docs" / "selection.md").read_text("utf-8")
