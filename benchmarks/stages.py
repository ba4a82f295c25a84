"""Milliseconds per stage on one thread: python benchmarks/stages.py ../shared/data/grabcut50"""

import sys
import time
from pathlib import Path

from pgmcore import Config, _core, infer
from pgmcore.evaluation import labelled_cases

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
