"""Writes the masks that a data set has already, in any format, and cuts none."""

from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from pgmcore.formats.dataset import Dataset
from pgmcore.formats.writing import choose_writer
from pgmcore.jobs.masks.cutting import MasksJob
from pgmcore.jobs.masks.output import fail_unwritable, open_output


def write_dataset(
    dataset: Dataset,
    output: Path,
    format_name: str | None = None,
    *,
    overwrite: bool = False,
    tolerance: float | None = None,
    progress: Callable[[int], None] | None = None,
) -> Counter[str]:
    """Write the output and its report as `pgmcore masks` does, and count the statuses.

    A box fails if it has no mask, or if its photo cannot be read. `progress` gets the count of photos done.
    """
    writer = choose_writer(output, format_name, dataset)
    fail_unwritable(dataset, writer)
    root = dataset.folder.root
    job = MasksJob(root, writer.encoder, model=None, orient=dataset.orient, tolerance=tolerance)
    with open_output(writer, overwrite=overwrite) as target:
        photos = (root / entry.name for entry in dataset.entries if not entry.problem)
        target.plan(dataset, chain(dataset.sources, photos))
        results = []
        for entry in dataset.entries:
            results.append(job.work(entry))
            if progress:
                progress(len(results))
        return target.write(dataset, lambda: zip(dataset.entries, results, strict=True))
