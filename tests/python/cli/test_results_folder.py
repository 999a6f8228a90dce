"""The folder describes one model, and other files in it survive."""

from pathlib import Path

import pytest
from support.cli_data import make_table, run, write_genotypes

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
