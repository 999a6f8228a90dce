"""The names by which pickles know the parts of estimators and results. They never change.

These classes are for `pickle` to find, not for programs to use.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from leanforest._public import import_name

_MODULE_OF = {
    "Calls": "_data.calls",
    "Dense": "_data.matrix",
    "Ensemble": "_core",
    "Grid": "inspection._grids",
    "Joined": "genotypes",
    "Kind": "_data.levels",
    "MissingCodes": "_data.missing_codes",
    "NotStored": "_io.values",
    "Quantiles": "_core",
    "Sampling": "_core",
    "Schema": "_data.schema",
    "Sparse": "_data.matrix",
}

# Pickles of 0.2.0 name the private modules that defined their classes. Under each public module
# stand those whose classes it offers. One that still exists is imported as usual.
_MODULES_OF_0_2_0 = {
    "leanforest": [
        *("regularized", "search"),
        *("boosting._linear", "boosting._risk", "boosting._stagewise", "boosting._trees"),
        *("selection._cv", "selection._path", "selection._screen"),
        *("selection._selector", "selection._stability"),
    ],
    "leanforest.dask": ["_block_screen"],
    "leanforest.inspection": [
        *("inspection._corrected", "inspection._dependence"),
        *("inspection._permutation", "inspection._shap"),
    ],
    "leanforest.pickles": [
        *("_calls", "_levels", "_matrix", "_schema", "_values", "inspection._grids"),
    ],
}
MOVED_MODULES = {
    f"leanforest.{old}": public for public, olds in _MODULES_OF_0_2_0.items() for old in olds
}


def __getattr__(name: str) -> Any:
    return import_name(name, _MODULE_OF)


class _MovedModules:
    """An import hook that makes each moved module forward to its public one."""

    @classmethod
    def find_spec(cls, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, cls) if name in MOVED_MODULES else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        """None asks for an ordinary empty module."""

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        public = import_module(MOVED_MODULES[module.__name__])

        def forward(name: str) -> Any:
            if name.startswith("_"):
                raise AttributeError(name)
            return getattr(public, name)

        vars(module)["__getattr__"] = forward


def find_moved_modules() -> None:
    """pickle imports `leanforest` before any module in it, so the hook is there in time."""
    if _MovedModules not in sys.meta_path:
        sys.meta_path.append(_MovedModules)
