"""A request that outgrows memory raises MemoryError, and changes nothing."""

import json
import os
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support.requests import CLASSIFIERS, N_LONG, REQUESTS, forest, table

from leanforest import _core

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")

SWEPT = [
    *("tall_forest", "genotype_forest", "sparse_forest", "many_trees", "many_classes"),
    *("packed_regularized", "multiclass_booster", "many_steps", "multiclass_linear", "stagewise"),
    *("permutation_tall", "file_tall", "predict_proba_forest"),
]


@pytest.mark.parametrize("name", REQUESTS)
def test_every_buffer_that_grows_with_the_input_is_guarded(name):
    """An unguarded one would abort the process, once it outgrew the allocator's reserve."""
    work = REQUESTS[name]()[1]
    _core.take_largest_unguarded()
    work()
    assert _core.take_largest_unguarded() == 0


def test_an_unguarded_buffer_is_noticed():
    """PyO3 makes the core's copy of a list."""
    forest("small").predict_quantiles(table("small")[0], np.linspace(0, 1, 10_000))
    assert _core.take_largest_unguarded() == 80_000


def sweep(least, names):
    from support.address_space import TIGHT_ALLOCATOR

    paths = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "support.address_space", str(least), *names]
    return json.loads(subprocess.check_output(command, env=os.environ | TIGHT_ALLOCATOR | paths))


@pytest.fixture(scope="module")
def outcomes():
    from support.address_space import THREADS_BYTES

    return sweep(THREADS_BYTES, SWEPT)


@on_linux
@pytest.mark.parametrize("name", SWEPT)
def test_at_any_limit_a_request_is_refused_or_gives_its_result(outcomes, name):
    *refusals, last = outcomes[name]
    assert last == "succeeded"
    sized = r"refused: Out of memory: could not allocate another [\d.]+ (bytes|[KM]iB)\."
    assert any(re.fullmatch(sized, refusal) for refusal in refusals)


@on_linux
def test_threads_that_cannot_start_are_a_lack_of_memory():
    *refusals, last = sweep(0, ["many_linear_steps"])["many_linear_steps"]
    assert last == "succeeded"
    assert "refused: Out of memory: could not allocate another 4.5 MiB." in refusals


@on_linux
def test_labels_need_far_less_memory_than_probabilities():
    from support.address_space import THREADS_BYTES

    half_of_probabilities = N_LONG * 50 * 8 // 2
    names = [f"predict_{kind}" for kind in CLASSIFIERS]
    found = sweep(THREADS_BYTES + half_of_probabilities, names)
    assert found == {name: ["succeeded"] for name in names}


def test_a_boosters_probabilities_are_made_in_place():
    """numpy's arrays are traced, and the scores that the core made are not."""
    work = REQUESTS["predict_proba_booster"]()[1]
    tracemalloc.start()
    try:
        shares, peak = work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < shares.nbytes / 4
