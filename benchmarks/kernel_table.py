"""Write the kernels' speed table: python benchmarks/kernel_table.py"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tables import duration, write_table

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
PEERS = {
    "matrix product": "NumPy's product",
    "torch.distributions": "`torch.distributions`",
    "sparse": "SciPy",
    "eager": "Eager torch",
    "compiled": "`torch.compile`",
}


def medians():
    """For each operation and size, the seconds that each form takes."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        tests = Path(__file__).with_name("test_kernel_speed.py")
        options = ["-q", "-m", "not gpu", "--benchmark-max-time=0.2", f"--benchmark-json={report}"]
        command = [sys.executable, "-m", "pytest", tests, *options, "--benchmark-quiet"]
        subprocess.run(command, env=os.environ | ONE_THREAD, check=True)
        groups = defaultdict(dict)
        for run in json.loads(report.read_text())["benchmarks"]:
            groups[run["group"].removeprefix("cpu: ")][run["params"]["form"]] = run["stats"]["median"]
    return groups


rows = []
for group, times in sorted(medians().items(), key=lambda item: item[0].split(";")[0]):
    ours = times.pop("pgmcore")
    peer = min(times, key=times.get)
    rows.append([*group.split("; "), duration(ours), PEERS.get(peer, peer), f"{times[peer] / ours:.1f}x"])
write_table("kernels.md", "kernels", ["Kernel", "Size", "Time", "Fastest peer", "Lead"], rows)
