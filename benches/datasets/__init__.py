"""The catalogue of tables. Larger ones get fewer trees, so that the slowest peer takes seconds."""

from functools import partial

from leanforest.datasets import make_correlated_friedman

from . import real
from . import simulated as sim
from .table import Table

_tuned = partial(Table, tuned=True)
_classes = partial(Table, classification=True)
_tuned_classes = partial(Table, tuned=True, classification=True)


def _scaling(rows: int, columns: int, trees: int) -> Table:
    return _tuned(partial(sim.survey, rows + 500, columns), trees, train_size=rows)


TABLES = {
    # The engine was tuned on these.
    "boston": _tuned(real.boston, 400, candidates=5, boosting=(1000, 0.05, 6)),
    "prostate": _tuned_classes(real.npz, 500, file="prostate.npz"),
    "madelon": _tuned_classes(real.npz, 100, file="madelon.npz"),
    "isolet": _tuned_classes(real.npz, 100, file="isolet.npz"),
    "diamonds": _tuned(real.diamonds, 40, boosting=(300, 0.1, 31)),
    "diamonds_full": _tuned(real.diamonds, 20, candidates=9, node_size=1),
    "friedman": _tuned(
        partial(sim.friedman, 170_000, 30), 10, train_size=150_000, boosting=(100, 0.1, 31)
    ),
    "friedman_classes": _tuned_classes(
        partial(sim.halved, sim.friedman, 170_000, 30),
        10,
        train_size=150_000,
        boosting=(100, 0.1, 31),
    ),
    "friedman_full": _tuned(partial(sim.friedman, 20_000, 30), 10, candidates=30, node_size=1),
    "counts": _tuned(sim.counts, 10),
    "wide": _tuned(partial(sim.friedman, 400, 5_000), 10),
    "mixed": _tuned(sim.mixed_cardinalities, 20),
    "mice": _tuned(real.mice, 10, file="mice.bed", boosting=(100, 0.1, 6)),
    "snps": _tuned(partial(sim.genotypes, 1_035, 48_910), 10, train_size=835),
    "flights": _tuned(real.flights, 10, train_size=100_000),
    "sparse": _tuned_classes(sim.documents, 20, train_size=10_000),
    "frame_narrow": _tuned(partial(sim.as_frame, sim.friedman, 20_000, 30), 20),
    "frame_wide": _tuned(partial(sim.as_frame, sim.friedman, 400, 5_000), 20),
    "study_49k": _tuned(partial(sim.genotypes, 835, 48_910), k=15),
    "study_500k": _tuned(None),
    "narrow_20k": _scaling(20_000, 24, 48),
    "rows_20k": _scaling(20_000, 24, 12),
    "rows_200k": _scaling(200_000, 24, 12),
    "rows_1m": _scaling(1_000_000, 24, 4),
    "columns_2k": _scaling(500, 2_000, 48),
    "columns_20k": _scaling(500, 20_000, 48),
    # It was not tuned on these, though slow paths that they showed have been fixed.
    "none": Table(None),
    "concrete": Table(real.concrete, 100),
    "cells": _classes(real.cells, 100),
    "chicago": Table(real.chicago, 30),
    "fertility": _classes(real.fertility, 10),
    "survey_2k": Table(partial(sim.survey, 2_000, 24), 100),
    "survey_20k": Table(partial(sim.survey, 20_000, 24), 24),
    "survey_200k": Table(partial(sim.survey, 200_000, 24), 6),
    "grades_20k": _classes(partial(sim.grades, 20_000, 40), 24),
    "grades_200k": _classes(partial(sim.grades, 200_000, 40), 6),
    "wide_200": Table(partial(sim.survey, 500, 200), 50),
    "wide_2k": Table(partial(sim.survey, 500, 2_000), 20),
    "wide_20k": _classes(partial(sim.halved, sim.survey, 500, 20_000), 50),
    "credit": _classes(real.credit, 100),
    "hotels": Table(real.hotels, 30),
    "register_150k": Table(partial(sim.register, 150_000), 6),
    "loans": Table(real.loans, 30, interface="polars"),
    "baskets_1k": Table(partial(sim.baskets, 1_000, 2_000), 20),
    "baskets_6k": _classes(partial(sim.halved, sim.baskets, 6_000, 10_000), 24),
    "baskets_60k": _classes(partial(sim.halved, sim.baskets, 60_000, 10_000), 2),
    "cohort_1k": Table(partial(sim.cohort, 400, 1_000), 50, interface="plink"),
    "cohort_8k": Table(partial(sim.cohort, 1_000, 8_000), 10, interface="plink"),
    "cohort_80k": _classes(partial(sim.halved, sim.cohort, 1_000, 80_000), 50, interface="plink"),
}

_correlated = partial(make_correlated_friedman, copy_noise=0.1, return_X_y=True, random_state=0)


def _mice(trait: str, tuned: bool = False) -> Table:
    return Table(partial(real.mice_by_sex, trait=trait), tuned=tuned, k=15, file="mice.bed")


# Panels are judged on these. They were designed on the `tuned` ones, and the others set aside.
PANEL_TABLES = {
    "wheat_k15": _tuned(real.npz, k=15, splits=10, file="wheat.npz"),
    "soy_k15": _tuned(real.npz, k=15, file="soy.npz"),
    "mice_hdl_k15": _mice("Biochem.HDL", tuned=True),
    "mice_weight_k15": _mice("Obesity.EndNormalBW", tuned=True),
    "riboflavin_k8": _tuned(real.npz, k=8, splits=20, file="riboflavin.npz"),
    "prostate_k5": _tuned_classes(real.npz, k=5, splits=20, file="prostate.npz"),
    "tissues_k6": _tuned_classes(real.tissues, k=6, splits=10),
    "alzheimer_k8": _tuned_classes(real.alzheimer, k=8, splits=10),
    "meats_k5": _tuned(real.meats, k=5, splits=10),
    "ames_k8": _tuned(real.ames, k=8),
    "madelon_k6": _tuned_classes(real.npz, k=6, file="madelon.npz"),
    "caravan_k6": _tuned_classes(real.caravan, k=6),
    "maize_k10": Table(real.npz, k=10, splits=20, file="maize.npz"),
    "mice_alp_k15": _mice("Biochem.ALP"),
    "mice_ldl_k15": _mice("Biochem.LDL"),
    "mice_urea_k15": _mice("Biochem.Urea"),
    "colon_k6": _classes(real.npz, k=6, splits=20, file="colon.npz"),
    "breast_k6": _classes(real.npz, k=6, splits=20, file="breast.npz"),
    "isolet_k15": _classes(real.npz, k=15, file="isolet.npz"),
    "parkinson_k8": _classes(real.parkinson, k=8, splits=20),
    "permeability_k10": Table(real.permeability, k=10, splits=20),
    "yield_k6": Table(real.chemical_yield, k=6, splits=20),
    "cells_k6": _classes(real.cells, k=6),
    "attrition_k8": _classes(real.attrition, k=8, splits=10),
}
# The causes are known, and k is their number.
SIMULATED_PANEL_TABLES = {
    "friedman_k5": _tuned(_correlated, k=5),
    "linked_snps_k6": _tuned(partial(sim.linked_snps, 1_000, 5_000), k=6),
    "interactions_k4": _tuned(partial(sim.interactions, 1_000, 100), k=4),
}
SELECTION_TABLES = PANEL_TABLES | SIMULATED_PANEL_TABLES
TABLES |= SELECTION_TABLES
TUNED = {name for name, table in TABLES.items() if table.tuned}
