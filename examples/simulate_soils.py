"""Write soil_counts.csv and soil_sites.csv, a simulated survey. Run it with: python examples/simulate_soils.py"""

from pathlib import Path

import numpy as np
import pandas as pd

#: Each habitat's number of cores in a block, and their mean moisture in percent.
HABITATS, BLOCKS, SPECIES = {"bog": (3, 55), "heath": (4, 42), "wood": (3, 38)}, 4, 30

rng = np.random.default_rng(0)
habitat = np.tile([name for name, (count, _) in HABITATS.items() for _ in range(count)], BLOCKS)
block = np.repeat(np.arange(BLOCKS), len(habitat) // BLOCKS)
moisture = rng.normal([HABITATS[name][1] for name in habitat], 9).round(1)
logs = (
    rng.normal(0.8, 1.1, SPECIES)
    + rng.normal(0, 0.55, (len(HABITATS), SPECIES))[pd.factorize(habitat)[0]]
    + rng.normal(0, 0.25, (BLOCKS, SPECIES))[block]
    + np.outer(moisture - 45, rng.normal(0, 0.03, SPECIES))
    + rng.normal(0, 0.7, (len(habitat), SPECIES))
)
cores = pd.Index([f"core{number:02}" for number in range(1, len(habitat) + 1)], name="core")
counts = pd.DataFrame(rng.poisson(np.exp(logs)), cores, [f"sp{number:02}" for number in range(1, SPECIES + 1)])
sites = {"habitat": habitat, "moisture": moisture, "block": block + 1, "grazed": rng.choice(["no", "yes"], len(cores))}
counts.to_csv(Path(__file__).with_name("soil_counts.csv"))
pd.DataFrame(sites, cores).iloc[rng.permutation(len(cores))].to_csv(Path(__file__).with_name("soil_sites.csv"))
