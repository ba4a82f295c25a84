"""Milliseconds per stage on one thread: python benchmarks/stages.py ../shared/data/grabcut50"""

import sys
import time
from pathlib import Path

import numpy as np

from pgmcore import Config, Session, _core, infer
from pgmcore.formats.labelled import labelled_cases

cases = list(labelled_cases(Path(sys.argv[1])))
columns = []
for config in (Config(), Config.paper()):
    infer(cases[0].image, cases[0].box, config=config, threads=1)
    _core.take_stage_seconds()
    start = time.perf_counter()
    for case in cases:
        _ = infer(case.image, case.box, config=config, threads=1).mask
    total, stages = time.perf_counter() - start, _core.take_stage_seconds()
    columns.append({**stages, "Python and the mask array": total - sum(stages.values()), "total": total})
print("| Stage | Default | Paper |\n|---|---|---|")
for stage in columns[0]:
    print("|", stage, "|", " | ".join(f"{1e3 * column[stage] / len(cases):.2f}" for column in columns), "|")

fresh = stroke = 0.0
rng = np.random.default_rng(0)
for case in cases:
    session = Session(case.image, threads=1)
    session.set_box(case.box)
    start = time.perf_counter()
    mask = session.result.mask
    fresh += time.perf_counter() - start
    y, x = rng.choice(np.argwhere(mask != case.truth))
    start = time.perf_counter()
    session.add_stroke([(x, y), (x + 10, y + 10)], case.truth[y, x])
    mask = session.result.mask
    stroke += time.perf_counter() - start
print(f"\nA stroke on a wrong pixel: {1e3 * stroke / len(cases):.2f} ms, {stroke / fresh:.2f} of a fresh cut")
