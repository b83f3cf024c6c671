"""Write customers.csv, a simulated table with skewed amounts. Run it with: python examples/simulate_customers.py"""

from pathlib import Path

import numpy as np
import pandas as pd

#: Each segment's number of customers, and their median days since the last order, orders and spend an order.
SEGMENTS = {"lapsed": (150, 240, 2, 20), "regular": (110, 30, 11, 45), "wholesale": (40, 6, 60, 400)}

rng = np.random.default_rng(0)
segment = rng.permutation([name for name, (count, *_) in SEGMENTS.items() for _ in range(count)])
days, orders, basket = rng.lognormal(np.log([SEGMENTS[name][1:] for name in segment]), 0.45).T
customers = {
    "customer": [f"C{number:03}" for number in range(1, len(segment) + 1)],
    "days_since_order": np.ceil(days).astype(int),
    "orders": np.ceil(orders).astype(int),
    "spend": (np.ceil(orders) * basket).round(2),
    "region": rng.choice(["north", "east", "south", "west"], len(segment)),
    "segment": segment,
}
pd.DataFrame(customers).to_csv(Path(__file__).with_name("customers.csv"), index=False)
