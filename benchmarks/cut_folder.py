"""Time `pgmcore cut` on 100 photos, to white cropped JPEGs, beside a plain loop that does the same.

Both are whole processes on the same cores. The loop keeps no report, cannot resume and checks nothing.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LOOP = """
import sys
from multiprocessing import Pool
from pathlib import Path
import numpy as np, pgmcore
from PIL import Image

def cut(path):
    pixels = np.asarray(Image.open(path).convert("RGB"))
    cutout = Image.fromarray(pgmcore.infer(pixels, model=sys.argv[3], threads=1).cutout())
    cutout = cutout.crop(cutout.getbbox())
    picture = Image.new("RGB", cutout.size, "white")
    picture.paste(cutout, mask=cutout)
    picture.save(Path(sys.argv[2], path.stem + ".jpg"), quality=92)

Path(sys.argv[2]).mkdir()
photos, cores = sorted(Path(sys.argv[1]).iterdir()), int(sys.argv[4])
list(map(cut, photos) if cores == 1 else Pool(cores).imap_unordered(cut, photos, 2))
"""


def timed(words, output):
    """Return the seconds on the clock; on one core, CPU seconds, which other programs do not disturb."""
    shutil.rmtree(output, ignore_errors=True)
    started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
    clock, after = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert len(list(output.glob("*.jpg"))) == 100
    return sum(after[:2]) - sum(before[:2]) if args.cores == 1 else clock


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--photos", type=Path, default=DATA / "ecssd250/images", help="the first 100 are used"
    )
    parser.add_argument("--model", default="fast")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        photos, output = Path(scratch, "photos"), Path(scratch, "out")
        photos.mkdir()
        for path in sorted(args.photos.iterdir())[:100]:
            shutil.copy(path, photos)
        command = ["-m", "pgmcore", "cut", photos, "-o", output, "--fill", "white", "--crop"]
        command += ["--model", args.model, "--workers", args.cores]
        loop = ["-c", LOOP, photos, output, args.model, args.cores]
        runs = [(timed(command, output), timed(loop, output)) for _ in range(args.repeats)]
    ours, plain = map(min, zip(*runs, strict=True))
    print(f"{args.model}, {args.cores} cores: cut {ours:.2f} s, loop {plain:.2f} s, ratio {ours / plain:.2f}")
