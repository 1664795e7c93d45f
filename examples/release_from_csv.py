"""Build, verify and load a release of your own table. It writes to the current folder."""

import csv
import random

from noniid_data import Recipe, load_partition
from noniid_data.publish import build, verify

# A made-up table stands in for yours.
random.seed(0)
with open("visits.csv", "w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["hospital", "age", "pressure", "outcome"])
    for _ in range(300):
        hospital, pressure = random.choice(["north", "south", "west"]), random.randint(90, 180)
        table.writerow(
            [hospital, random.randint(20, 90), pressure, "ill" if pressure > 140 else "well"]
        )

recipes = [
    Recipe.of("natural", by="hospital", test_fraction=0.2),
    Recipe.of("dirichlet", alpha=0.3, num_clients=5, test_fraction=0.2),
]
build(
    "visits.csv", "release/visits", recipes, label="outcome", license="cc0-1.0", client_names=True
)
verify("release/visits", source="visits.csv")

north = load_partition(
    "visits", "natural", "north", by="hospital", test_fraction=0.2, repo="release/visits"
)
print(north.x.shape, north.classes, north.to_hf().column_names)
