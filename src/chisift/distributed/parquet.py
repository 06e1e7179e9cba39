"""Reading only the needed columns of Parquet files, and those only once."""

from typing import Any

from chisift.inputs.foreign import is_a


def pruned(*collections: Any) -> tuple[Any, ...]:
    """Return the same values, with the frames and series among them reading fewer columns.

    Simplified one by one, each would get a read of its own; so they are simplified together. Other
    formats are left alone: they are parsed whole, and a changed read could no longer be shared with
    the user's other collections.
    """
    frames = [each for each in collections if _is_frame(each)]
    if not any("Parquet" in type(source).__name__ for each in frames for source in _sources(each)):
        return collections
    if len({frame.npartitions for frame in frames}) > 1:
        return collections
    from dask.dataframe import map_partitions

    together = map_partitions(_first, *frames, meta=frames[0]._meta, align_dataframes=False)
    simplified = together.simplify()
    parts = [
        type(frame)(part) for frame, part in zip(frames, simplified.dependencies(), strict=True)
    ]
    if len(_sources(simplified)) > len(_sources(together)) or any(
        part.npartitions != together.npartitions for part in parts
    ):
        return collections
    return tuple(parts.pop(0) if _is_frame(each) else each for each in collections)


def _is_frame(value: Any) -> bool:
    return is_a(value, "dask.dataframe", "DataFrame", "Series")


def _sources(frame: Any) -> list[Any]:
    return [step for step in frame.expr.walk() if not step.dependencies()]


def _first(*partitions: Any) -> Any:
    return partitions[0]
