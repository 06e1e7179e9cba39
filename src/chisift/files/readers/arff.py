"""Weka's ARFF, dense or sparse."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import arff
import pyarrow as pa

from chisift.errors import UsageError
from chisift.files.readers.dataset import Style
from chisift.files.readers.sources import InputFile, Source

_PROBLEMS = {
    arff.BadAttributeType: "an attribute is not of a numeric, nominal or string type",
    arff.BadAttributeName: "two attributes have the same name",
    arff.BadNominalValue: "a value is not among those that its attribute declares",
    arff.BadNumericalValue: "a numeric attribute has a value that is not a number",
    arff.BadDataFormat: "the row does not have one value for each attribute",
}


class ArffSource(Source):
    """An ARFF file, whose last attribute is the label by convention."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        lines = [line.strip() for line in file.lines()]
        try:
            content = arff.load(lines)
        except (arff.ArffException, ValueError, IndexError) as error:
            line = getattr(error, "line", 0)
            where = f", line {line}" if line > 0 else ""
            problem = _PROBLEMS.get(type(error), "this is not laid out as ARFF")
            raise UsageError(
                "{name}{where}: {problem}. Mend the file, or check {input_format}.",
                name=file.name,
                where=where,
                problem=problem,
            ) from error
        declared = dict(content["attributes"])
        self.style = Style("arff", relation=content["relation"], declared=declared)
        self.columns = list(declared)
        self.label_column = self.columns[-1]
        self._table = pa.table(
            {
                name: _column([row[index] for row in content["data"]], kind)
                for index, (name, kind) in enumerate(declared.items())
            }
        )

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        yield self._table.select(columns)


def _column(values: list[object], kind: str | list[str]) -> pa.Array:
    if kind == "STRING" or isinstance(kind, list):
        return pa.array(values, pa.string())
    numbers = pa.array(values, pa.float64())
    with suppress(pa.ArrowInvalid):
        return numbers.cast(pa.int64())
    return numbers
