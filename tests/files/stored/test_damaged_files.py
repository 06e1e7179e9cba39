import json
import pickle
import random
import tracemalloc
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import chisift

pytestmark = pytest.mark.slow

KINDS = ["matrix", "categories", "mixed", "text", "selector"]
DAMAGED = "is truncated or corrupt, or was not saved by chisift"
ODD_VALUES = [None, True, -1, 0, 1, 5, 2**31, 2**70, 0.5, float("nan"), "", "x", [], [[1]], {}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "day.counts"


def unpacked(thing, path):
    """Save something, and return the file's header and arrays."""
    thing.save(path)
    with zipfile.ZipFile(path) as file:
        header, *names = file.namelist()
        arrays = {name: np.frombuffer(file.read(name), name.split(".")[1]) for name in names}
        return json.loads(file.read(header)), arrays


def pack(path, header, arrays, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("chisift.json", json.dumps(header))
        for name, array in arrays.items():
            file.writestr(name, np.asarray(array, name.split(".")[1]).tobytes())


def some_of(cases):
    """Return a seeded sample, since a file with auxiliary tables has thousands of cases."""
    return random.Random(0).sample(cases, min(len(cases), 400))


def is_refused(path):
    """Load a file and, if it is let through, put it to every use. Only ValueError may be raised."""
    try:
        loaded = chisift.load(path, memory_limit="100MB")
    except ValueError as error:
        return path.name in str(error)
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        if isinstance(loaded, chisift.TextSelector):
            assert loaded.transform(["late goal vote"]).shape == (1, len(loaded.scores_))
        else:
            assert len((loaded + loaded).score().ranking) == loaded.n_features
            assert len(loaded.score(combine="max").score) == loaded.n_features
            assert len(loaded.top(2)) <= 2 * len(loaded.classes)
    return False


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "mixed"])
def test_a_file_cut_at_any_length_is_refused(kind, samples, path):
    samples[kind].save(path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=DAMAGED):
            chisift.load(path)


def test_a_flipped_byte_is_refused_or_changes_nothing(samples, path, contents):
    samples["text"].save(path)
    whole, expected, refusals = path.read_bytes(), contents(samples["text"]), []
    for at in range(len(whole)):
        for mask in (0xFF, 1 << at % 8):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ mask]) + whole[at + 1 :])
            try:
                assert contents(chisift.load(path)) == expected
            except ValueError as error:
                refusals.append(str(error))
    assert len(refusals) > len(whole)
    assert all(DAMAGED in refusal for refusal in refusals)


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_or_resized_member_is_refused(kind, samples, path):
    header, arrays = unpacked(samples[kind], path)
    for name, array in arrays.items():
        others = {each: arrays[each] for each in arrays if each != name}
        for changed in ({}, {name: array[:-1]}, {name: np.append(array, array[-1])}, {name: []}):
            pack(path, header, others | changed)
            assert is_refused(path), (name, changed)


@pytest.mark.parametrize("kind", KINDS)
def test_any_value_in_any_array_is_refused_or_harmless(kind, samples, path):
    (header, arrays), changes, outcomes = unpacked(samples[kind], path), [], set()
    for name, array in arrays.items():
        is_float = array.dtype.kind == "f"
        values = [-1, 0, np.nan, np.inf, 1e300, 1e-320] if is_float else [-1, 0, 1, 3, 2**31, 2**62]
        for at in range(len(array)):
            for value in np.array(values).astype(array.dtype):
                changed = array.copy()
                changed[at] = value
                changes.append({name: changed})
    for change in some_of(changes):
        pack(path, header, arrays | change)
        outcomes.add(is_refused(path))
    assert outcomes == {True, False}


def variants(value):
    """Yield copies of a JSON value with one part replaced or left out."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key in value:
            yield {each: value[each] for each in value if each != key}
            yield from (value | {key: other} for other in variants(value[key]))
    elif isinstance(value, list) and value:
        yield from ([*value[:-1], other] for other in variants(value[-1]))


@pytest.mark.parametrize("kind", KINDS)
def test_any_value_in_the_header_is_refused_or_harmless(kind, samples, path):
    (header, arrays), outcomes = unpacked(samples[kind], path), set()
    for changed in some_of(list(variants(header))):
        pack(path, changed, arrays)
        outcomes.add(is_refused(path))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("matrix", "tables/0/cells/columns.uint32", lambda a: a + 1),
        ("matrix", "tables/0/cells/columns.uint32", lambda a: a * 0),
        ("matrix", "tables/0/cells/starts.int64", lambda a: [0, 9, a[-1]]),
        ("matrix", "tables/0/cells/sums.float64", lambda a: -a),
        ("matrix", "tables/0/cells/presence.float64", lambda a: a + 10),
        ("text", "tables/0/sizes.float64", lambda a: [*a[:-1], 1]),
        ("text", "tables/0/names/data.uint8", lambda a: list("cafégoalgoalvote".encode())),
        ("text", "tables/0/names/data.uint8", lambda a: list("cafélategoalvote".encode())),
        ("text", "tables/0/names/data.uint8", lambda a: [*a[:-1], 255]),
        ("text", "tables/0/names/offsets.int64", lambda a: [0, 4, *a[2:]]),  # inside the é
        ("categories", "tables/0/values/features.uint32", lambda a: a + 1),
        ("categories", "tables/0/values/numbers.float64", lambda a: a + 0.5),
        ("categories", "tables/0/values/kinds.uint8", lambda a: a + 1),
        ("mixed", "tables/1/classes.int64", lambda a: a + 1),
        ("selector", "ranking.uint32", lambda a: a * 0),
        ("selector", "pvalues.float64", lambda a: a + 1),
    ],
)
def test_contents_that_contradict_each_other_are_refused(kind, name, change, samples, path):
    header, arrays = unpacked(samples[kind], path)
    pack(path, header, arrays)
    assert not is_refused(path)
    pack(path, header, arrays | {name: change(arrays[name])})
    with pytest.raises(ValueError, match=DAMAGED):
        chisift.load(path)


def test_an_array_is_unpacked_only_once(samples, path):
    header, arrays = unpacked(samples["matrix"], path)
    pack(path, header | {"again": header["tables"][0]["sizes"]}, arrays)
    assert is_refused(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    pack(path, {"version": 5}, {})
    with pytest.raises(ValueError, match=r"format version 5, newer than the 4 .* Upgrade"):
        chisift.load(path)


def test_an_oversized_file_names_the_remedy(samples, path):
    chisift.count(np.ones((2, 50_000)), [0, 1]).save(path)
    with pytest.raises(ValueError, match=r"too large: it needs \d+ MB.* 1 MB.*raise memory_limit"):
        chisift.load(path, memory_limit="1MB")
    assert chisift.load(path, memory_limit="20MB").n_features == 50_000
    header, arrays = unpacked(samples["matrix"], path)
    pack(path, header | {"tables": [header["tables"][0] | {"n_features": 2**31}]}, arrays)
    with pytest.raises(ValueError, match="too large"):
        chisift.load(path, memory_limit="1GB")


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_is_not_unpacked_beyond_its_declared_size(compression, path):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("chisift.json", bytes(20_000_000))
        file.getinfo("chisift.json").file_size = 10
    chisift.load  # noqa: B018 - imports are not to be measured
    tracemalloc.start()
    refused, (_, peak) = is_refused(path), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert refused
    assert peak < 2_000_000


@pytest.mark.parametrize(
    "write",
    [
        lambda file: file.write(b"text,label\ngoal,sport\n"),
        lambda file: pickle.dump({"version": 1}, file),
        lambda file: np.savez(file, sums=np.ones(3)),
        lambda file: zipfile.ZipFile(file, "w").close(),
    ],
)
def test_a_foreign_file_is_refused(write, path):
    with path.open("wb") as file:
        write(file)
    with pytest.raises(ValueError, match=DAMAGED):
        chisift.load(path)


@pytest.mark.parametrize("kind", ["categories", "text", "selector"])
def test_an_absent_setting_means_its_released_behaviour(kind, samples, path, contents):
    header, arrays = unpacked(samples[kind], path)
    absent = ("missing", "lowercase", "binary", "analyzer", "max_df")
    settings = (header if kind == "selector" else header["tables"][0])["settings"]
    assert [settings.pop(name) for name in absent if name in settings]
    pack(path, header, arrays)
    if kind == "selector":
        ours, theirs = (
            each.transform(["Late GOAL goal"]) for each in (chisift.load(path), samples[kind])
        )
        assert ours.toarray().tolist() == theirs.toarray().tolist()
    else:
        assert contents(chisift.load(path) + samples[kind]) == contents(
            samples[kind] + samples[kind]
        )
