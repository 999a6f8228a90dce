"""The folder describes one model, and other files in it survive."""

from pathlib import Path

import pandas as pd
import pytest
from support.cli_data import make_table, run, write_genotypes

import leanforest as lf

pytestmark = pytest.mark.usefixtures("data")

SELECT = "select data.csv --target y -k 1 --folds 0 --out out"
FIT = "fit data.csv --target y --drop x copy z1 z2 z3 --folds 0 --out out"


@pytest.fixture
def data(in_scratch_folder):
    make_table(40).to_csv("data.csv", index=False)


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


@pytest.mark.parametrize(
    "select", [SELECT, "select g.bed --target phenotype -k 1 --folds 0 --out out"]
)
def test_fit_removes_the_selection_of_an_earlier_model(select, capsys):
    write_genotypes(Path())
    run(select)
    Path("out/notes.txt").write_text("mine")
    run(FIT)
    assert contents().keys() == {"model.lf", "report.html", "notes.txt"}
    assert "Removed selected.csv" in capsys.readouterr().err


def test_a_fit_that_fails_in_writing_removes_nothing(monkeypatch):
    def fail(_):
        raise OSError("disk full")

    run(SELECT)
    before = contents()
    monkeypatch.setattr("leanforest.cli._delivery.model_writer", lambda model: fail)
    with pytest.raises(SystemExit):
        run(FIT)
    assert contents() == before


@pytest.mark.parametrize(
    "text", ["sample\n0001\n", "feature,importance,substitutes,notes\nx,1,,ok\n"]
)
def test_fit_leaves_a_selection_that_someone_else_wrote(text):
    Path("out").mkdir()
    Path("out/selected.csv").write_text(text)
    run(FIT)
    assert Path("out/selected.csv").read_text() == text


@pytest.mark.parametrize("name", ["model.lf", "report.html", "selected.csv"])
def test_a_foreign_file_is_refused_before_the_work(name, capsys):
    Path("out").mkdir()
    Path("out", name).write_text("<!doctype html> My thesis")
    with pytest.raises(SystemExit):
        run(SELECT)
    messages = capsys.readouterr().err
    assert name in messages and "Selecting" not in messages
    assert contents() == {name: b"<!doctype html> My thesis"}


def test_a_linear_panels_coefficients_are_written_and_never_left_stale():
    table = make_table()
    table.to_csv("data.csv", index=False)
    select = "select data.csv --target y -k 2 --folds 0 --drop copy --out out"
    run(f"{select} --model linear")
    found = pd.read_csv("out/coefficients.csv", index_col="term")["coefficient"]
    by_hand = found["(intercept)"] + found["x"] * table["x"] + found["site=" + table["site"]].values
    assert lf.load("out/model.lf").predict(table) == pytest.approx(by_hand)
    assert found["x"] == pytest.approx(2, abs=0.1)
    run(select)
    assert not Path("out/coefficients.csv").exists()
    Path("out/coefficients.csv").write_text("term,coefficient,p\nmine,1,0.5\n")
    run(select)
    with pytest.raises(SystemExit):
        run(f"{select} --model linear")
    assert "mine" in Path("out/coefficients.csv").read_text()
