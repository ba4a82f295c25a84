"""Write the kernels' speed table, on an x86-64 CPU with AVX-512: python benchmarks/kernel_table.py"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tables import duration, write_table

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# What holds pgmcore, NumPy's BLAS and torch to each level.
LEVELS = {
    "AVX-512": {"SIMD_LEVEL": "avx512", "OPENBLAS_CORETYPE": "SkylakeX"},
    "AVX2": {"SIMD_LEVEL": "avx2", "OPENBLAS_CORETYPE": "Haswell", "ATEN_CPU_CAPABILITY": "avx2"},
}
PEERS = {
    "matrix product": "NumPy's product",
    "torch.distributions": "`torch.distributions`",
    "sparse": "SciPy",
    "eager": "Eager torch",
    "compiled": "`torch.compile`",
}


def medians(variables):
    """For each operation and size, the seconds that each form takes."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        tests = Path(__file__).with_name("test_kernel_speed.py")
        options = ["-q", "-m", "not gpu", "--benchmark-max-time=0.2", f"--benchmark-json={report}"]
        command = [sys.executable, "-m", "pytest", tests, *options, "--benchmark-quiet"]
        subprocess.run(command, env=os.environ | ONE_THREAD | variables, check=True)
        groups = defaultdict(dict)
        for run in json.loads(report.read_text())["benchmarks"]:
            groups[run["group"].removeprefix("cpu: ")][run["params"]["form"]] = run["stats"]["median"]
    return groups


def lead(times):
    return f"{min(time for form, time in times.items() if form != 'pgmcore') / times['pgmcore']:.1f}x"


wide, narrow = map(medians, LEVELS.values())
rows = []
for group, times in sorted(wide.items(), key=lambda item: item[0].split(";")[0]):
    peer = min(times.keys() - {"pgmcore"}, key=times.get)
    cells = duration(times["pgmcore"]), PEERS.get(peer, peer), lead(times), lead(narrow[group])
    rows.append([*group.split("; "), *cells])
write_table(
    "kernels.md", "kernels", ["Kernel", "Size", "Time", "Fastest peer", "Lead", "Lead with AVX2"], rows
)
