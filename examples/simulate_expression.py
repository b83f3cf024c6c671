"""Write genes.csv and samples.csv, a simulated expression study. Run it with: python examples/simulate_expression.py"""

from pathlib import Path

import numpy as np
import pandas as pd

TISSUES = ("brain", "heart", "kidney", "liver")
#: Each module's number of genes; its log2 change in each tissue; and its change under treatment.
MODULES = {
    "neural": (60, (2.2, 0, 0, 0), 0),
    "contractile": (45, (0, 2.0, 0, 0), 0),
    "metabolic": (65, (0, 0, 1.4, 2.2), 0),
    "stress": (40, (0, 0, 0, 0), 1.6),
    "renal": (30, (0, 0, 1.1, 0.5), 0),
}

rng = np.random.default_rng(0)
samples = pd.DataFrame({"tissue": np.repeat(TISSUES, 8), "treatment": np.tile(["control", "treated"], 16)})
samples["age"] = rng.integers(20, 80, len(samples))
samples = samples.sample(frac=1, random_state=rng)
samples.index = pd.Index([f"S{number:02}" for number in range(1, len(samples) + 1)], name="sample")

tissue, treated = samples["tissue"].map(TISSUES.index), samples["treatment"] == "treated"
profiles = [np.take(by_tissue, tissue) + response * treated for _, by_tissue, response in MODULES.values()]
changes = rng.permutation(np.repeat(profiles, [count for count, _, _ in MODULES.values()], axis=0))
# The genes differ far more in their level than any gene does between samples, as in real tables.
level, strength = rng.normal(8, 2, (len(changes), 1)), rng.uniform(0.7, 1.3, (len(changes), 1))
values = level + strength * changes + rng.normal(0, 0.45, changes.shape)
genes = pd.Index([f"G{number:03}" for number in range(1, len(values) + 1)], name="gene")
pd.DataFrame(values.round(2), genes, samples.index).to_csv(Path(__file__).with_name("genes.csv"))
samples.sort_values("tissue", kind="stable").to_csv(Path(__file__).with_name("samples.csv"))
