"""leanforest and the libraries that it is compared with, behind common interfaces."""

import subprocess
from importlib.metadata import PackageNotFoundError, version

import leanforest

from ..harness.results import OURS

# An implementation whose name starts with ours is a variant of it, and never counts as a peer.
AVX2 = f"{OURS}-avx2"
# Ours on a numeric frame's values, converted before the clock starts.
ON_ARRAY = f"{OURS}-array"
ENVIRONMENTS = {AVX2: {"LEANFOREST_SIMD": "avx2"}}

# The package that an implementation needs. One that is not listed needs nothing but leanforest.
PYTHON_PACKAGES = {
    "sklearn": "scikit-learn",
    "pandas": "pandas",
    "intelex": "scikit-learn-intelex",
    "ydf": "ydf",
    "pyfru": "pyfru",
    "fastforest": "fastforest",
    "quantile-forest": "quantile-forest",
    "bed-reader": "bed-reader",
    "shap": "shap",
    "shapiq": "shapiq",
    "lightgbm": "lightgbm",
    "abess": "abess",
    "xgboost": "xgboost",
}
R_PACKAGES = ("ranger", "RRF", "mboost")


def installed_version(implementation: str, rscript: str | None) -> str | None:
    """None if its package is absent, and empty if it has none of its own."""
    if implementation == OURS:
        return leanforest.__version__
    if implementation in R_PACKAGES:
        if rscript is None:
            return None
        command = [rscript, "-e", f"cat(format(packageVersion('{implementation}')))"]
        return subprocess.run(command, capture_output=True, text=True).stdout or None
    try:
        return version(PYTHON_PACKAGES[implementation]) if implementation in PYTHON_PACKAGES else ""
    except PackageNotFoundError:
        return None
