"""A simulated table of counts, and what vegan, ape and pvclust make of it. `make.R` beside them wrote both."""

import json
from pathlib import Path

import pandas as pd

_FOLDER = Path(__file__).parent / "reference_maps_and_trees"
COUNTS = pd.read_csv(_FOLDER / "counts.csv", index_col=0)
ANSWERS = json.loads((_FOLDER / "answers.json").read_text())
