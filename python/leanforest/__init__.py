"""Fast random forests that select the few features you need."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from leanforest import _public, pickles
from leanforest._core import VERSION as __version__

if TYPE_CHECKING:
    from leanforest._io.model_file import load as load
    from leanforest.blend import *  # noqa: F403
    from leanforest.boosting import *  # noqa: F403
    from leanforest.forest import *  # noqa: F403
    from leanforest.genotypes import *  # noqa: F403
    from leanforest.inspection import *  # noqa: F403
    from leanforest.selection import *  # noqa: F403
    from leanforest.tables import *  # noqa: F403

_SUBMODULES = ("datasets", "inspection")
# These need an extra, so `import *` leaves them out.
_OPTIONAL_SUBMODULES = ("dask",)

__all__ = ["__version__", *_public.MODULE_OF, *_SUBMODULES]

pickles.find_moved_modules()


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES + _OPTIONAL_SUBMODULES:
        return import_module(f"{__name__}.{name}")
    globals()[name] = _public.import_name(name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)
