"""Write visits.csv to the current folder: a made-up table of four hospitals, for the tutorial."""

import csv

import numpy as np

# For each hospital: its patients, their mean age, and how much each finding weighs there.
HOSPITALS = {
    "north": (300, 55, (1.2, 1.0, 0.8)),
    "south": (200, 62, (1.2, 0.2, 1.6)),
    "east": (120, 48, (0.4, 1.8, 0.8)),
    "west": (40, 70, (1.2, 1.0, -0.8)),
}

random = np.random.RandomState(0)
with open("visits.csv", "w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["hospital", "patient_id", "age", "smoker", "pressure", "glucose", "outcome"])
    for hospital, (patients, mean_age, weights) in HOSPITALS.items():
        for patient in range(patients):
            age, smokes = round(random.normal(mean_age, 10)), random.rand() < 0.3
            for _ in range(random.randint(1, 4)):
                pressure, glucose = random.normal(130, 15), random.normal(6, 1)
                findings = (age - 58) / 10, (pressure - 130) / 15, glucose - 6
                risk = np.dot(weights, findings) + smokes + random.logistic()
                table.writerow(
                    [
                        hospital,
                        f"{hospital}-{patient}",
                        age,
                        "yes" if smokes else "no",
                        round(pressure),
                        "" if random.rand() < 0.1 else round(glucose, 1),
                        "readmitted" if risk > 0.5 else "well",
                    ]
                )
