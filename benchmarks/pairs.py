"""All pairs of genotypes, beside PLINK 1.9's BOOST on the same cores."""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np

import chisift
from benchmarks.tables import faster, headline, megabytes, within
from benchmarks.timing import allocated, race

_SIZE, _N_PLANTED, _N_BEST = 5000, 5, 20


def rows():
    plink = shutil.which("plink1.9")
    if plink is None:
        print("Skipped: the pairs suite needs PLINK 1.9, as `plink1.9`.", file=sys.stderr)
        return
    genotypes, is_case = _genotypes()
    threads = joblib.cpu_count()
    search = partial(_best_pairs, genotypes, is_case, threads)
    with tempfile.TemporaryDirectory() as folder:
        stem = Path(folder, "study")
        _write_bed(stem, genotypes, is_case)
        boost = [plink, "--bfile", stem, "--fast-epistasis", "boost", "--allow-no-sex"]
        boost += ["--threads", str(threads), "--out", stem]
        times, (ours, _) = race(
            search, partial(subprocess.run, boost, check=True, stdout=subprocess.DEVNULL)
        )
        theirs = _read_best(stem.with_suffix(".epi.cc"))
    assert list(ours) == list(theirs)
    np.testing.assert_allclose(list(ours.values()), list(theirs.values()), rtol=1e-3)
    work = f"All pairs of {_SIZE:,} genotypes in {_SIZE:,} rows"
    yield headline(work, faster(work, times[0], "PLINK's BOOST", times[1], 2.5))
    peak = allocated(search)
    yield within("the same, memory", peak, "the genotypes", genotypes.nbytes, 1, megabytes)


def _best_pairs(genotypes, is_case, threads):
    """Return the scores of the best pairs of columns, best first."""
    found = chisift.pairs(genotypes, is_case, _N_BEST, n_threads=threads)
    return {(pair["first"], pair["second"]): pair["score"] for pair in found}


def _genotypes():
    """Common variants, so that no level is pooled, and a few pairs that act only together."""
    random = np.random.default_rng(0)
    frequencies = random.uniform(0.3, 0.5, _SIZE)
    genotypes = random.binomial(2, frequencies, (_SIZE, _SIZE)).astype(np.int8)
    planted = random.choice(_SIZE, (2, _N_PLANTED), replace=False)
    first, second = (genotypes[:, columns] - 2 * frequencies[columns] for columns in planted)
    log_odds = 0.5 * (first * second).sum(axis=1)
    return genotypes, (log_odds + random.logistic(size=_SIZE) > 0).astype(np.int8)


def _write_bed(stem, genotypes, is_case):
    """Write PLINK's binary files: two bits for each person, one variant after another."""
    calls = np.array([0b11, 0b10, 0b00], np.uint8)[genotypes.T].reshape(-1, 4)
    packed = np.bitwise_or.reduce(calls << np.array([0, 2, 4, 6], np.uint8), axis=1)
    stem.with_suffix(".bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    variants = (f"1 {j} 0 {j + 1} A C\n" for j in range(genotypes.shape[1]))
    stem.with_suffix(".bim").write_text("".join(variants))
    people = (f"f{i} p{i} 0 0 0 {case + 1}\n" for i, case in enumerate(is_case))
    stem.with_suffix(".fam").write_text("".join(people))


def _read_best(path):
    found = np.genfromtxt(path, names=True)
    best = np.sort(found, order="P")[:_N_BEST]
    return {(int(row["SNP1"]), int(row["SNP2"])): row["STAT"] for row in best}
