"""What a fitted model asks of a later batch."""

import logging
from collections.abc import Collection

import numpy as np
import pandas as pd

from leanforest._base.estimator import Model, model_inputs
from leanforest._data.levels import Kind, Level, kinds_among
from leanforest._data.messages import list_names
from leanforest.tables._cells import Cells
from leanforest.tables._lookup import Lookup
from leanforest.tables._respelled import known_spellings

log = logging.getLogger(__name__)


class Trained:
    """`names` are those of all training columns, and `kinds` say how to read the needed ones."""

    def __init__(self, model: Model) -> None:
        self._schema, needed, *_ = model_inputs(model)
        schema = self._schema
        if schema.names is None:
            raise ValueError("The model was fitted without column names, so none can be matched.")
        self.names, self.codes = schema.names, schema.missing_codes
        self.is_linear = hasattr(type(model), "coef_")
        self.kinds = {}
        for position in range(schema.n_features) if needed is None else needed.tolist():
            # Levels that were numbers or dates in training match only such values.
            among = kinds_among(schema.levels[position]) if position in schema.levels else ()
            kind = next(iter(among)) if len(among) == 1 else schema.kind(position)
            self.kinds[schema.names[position]] = kind

    def match(self, cells: Cells, names: Lookup, partial: bool) -> dict[int, Kind]:
        """Give the needed columns their training names, and return their kinds."""
        needed = [name for name in self.kinds if not partial or names.find_all(name)]
        kinds: dict[int, Kind] = {}
        for name, position in zip(needed, names.positions(needed), strict=True):
            if position in kinds:
                raise ValueError(
                    f"column {names.names[position]!r} fits both {cells.names[position]!r} and "
                    f"{name!r}; spell it as in training"
                )
            cells.names[position], kinds[position] = name, self.kinds[name]
            if kinds[position] is Kind.NUMBER and cells.kinds.get(position) is Kind.DURATION:
                log.warning("%r held numbers in training, so it is read in its stored unit.", name)
        return kinds

    def levels(self, cells: Cells, columns: np.ndarray) -> dict[int, Collection[Level]]:
        known = {self.names[position]: each for position, each in self._schema.levels.items()}
        return {at: known[cells.names[at]] for at in columns.tolist() if cells.names[at] in known}

    def match_levels(self, frame: pd.DataFrame) -> None:
        """Spell the frame's levels as in training, and report those that remain unknown."""
        respelled, unknown = {}, {}
        for position, levels in self._schema.levels.items():
            name = self.names[position]
            if name not in frame or not (new := set(frame[name].dropna()).difference(levels)):
                continue
            words = ([each for each in side if isinstance(each, str)] for side in (new, levels))
            if spellings := known_spellings(*words):
                column = frame[name].astype(object).replace(spellings)
                frame[name] = column if frame[name].dtype == object else column.astype("category")
                respelled[name] = min(spellings.items())
            if new := new.difference(spellings):
                unknown[name] = min(new)
        if respelled:
            log.info(
                "Levels are spelled as in training, such as %.40r as %.40r, in %s.",
                *next(iter(respelled.values())),
                list_names(list(respelled)),
            )
        if unknown:
            log.warning(
                "Levels that the model does not know, such as %.40r, count as 'other' in %s.",
                next(iter(unknown.values())),
                list_names(list(unknown)),
            )
