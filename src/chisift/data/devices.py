"""Arrays of PyTorch, CuPy, JAX and any other library of the array API.

One in main memory is read as a NumPy array. One on a GPU is summed where it lies, in float64 and a
block of rows at a time, and only the sums come to the host.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn, cast

import numpy as np

from chisift.arrays import Array, Floats
from chisift.data.classes import EncodedLabels, as_one_class
from chisift.data.frames import is_a
from chisift.errors import UsageError
from chisift.kernels.runtime.resources import steps

#: The values of a block, and the most classes that one matrix product sums.
_BLOCK, _CLASSES = 1 << 24, 64
#: DLPack's number for main memory.
_CPU = 1
_MOVE = "X.cpu() in PyTorch, X.get() in CuPy, numpy.asarray(X) in JAX"


def is_tensor(value: object) -> bool:
    """Return whether ``value`` is an array of another library than NumPy, on any device."""
    kind = type(value)
    if not hasattr(kind, "__dlpack_device__") or isinstance(value, np.ndarray):
        return False
    is_known = is_a(value, "torch", "Tensor") or is_a(value, "cupy", "ndarray")
    return is_known or hasattr(kind, "__array_namespace__")


def is_on_device(value: Any) -> bool:
    """Return whether ``value`` is an array that does not lie in main memory."""
    if not is_tensor(value):
        return False
    if is_a(value, "torch", "Tensor"):
        return bool(value.device.type != "cpu")
    if is_a(value, "jax", "Array"):
        return any(device.platform != "cpu" for device in value.devices())
    if value.__dlpack_device__()[0] != _CPU:
        return True
    info = getattr(value.__array_namespace__(), "__array_namespace_info__", None)
    return info is not None and bool(value.device != info().default_device())


def on_host(value: Any, name: str = "X") -> Any:
    """Return a tensor as a NumPy array or a SciPy matrix, and anything else as it is."""
    if not is_tensor(value):
        is_sparse = type(value).__module__.startswith("cupyx.")
        if is_sparse or hasattr(value, "__cuda_array_interface__"):
            raise _not_dense(name)
        return value
    if is_a(value, "torch", "Tensor"):
        return _from_torch(value.detach().cpu())
    if is_a(value, "cupy", "ndarray"):
        return value.get()
    array = np.asarray(value) if is_a(value, "jax", "Array") else np.from_dlpack(value)
    return array.astype(np.float32) if array.dtype.kind == "V" else array  # as bfloat16 is


def _from_torch(tensor: Any) -> Any:
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    if tensor.ndim != 2 or tensor.dense_dim():
        return tensor.to_dense().numpy()
    from scipy import sparse

    if kind := {"torch.sparse_csr": "csr", "torch.sparse_csc": "csc"}.get(str(tensor.layout)):
        by_row = kind == "csr"
        indices = tensor.col_indices() if by_row else tensor.row_indices()
        indptr = tensor.crow_indices() if by_row else tensor.ccol_indices()
        parts = tensor.values().numpy(), indices.numpy(), indptr.numpy()
        return (sparse.csr_array if by_row else sparse.csc_array)(parts, tuple(tensor.shape))
    entries = tensor.to_sparse().coalesce()
    places = tuple(entries.indices().numpy())
    return sparse.csr_array((entries.values().numpy(), places), tuple(tensor.shape))


def _not_dense(name: str) -> ValueError:
    return ValueError(
        f"{name} is on a GPU, where chisift reads only dense arrays of the array API. Copy it to "
        "main memory first: with .get() in CuPy, .cpu() in PyTorch or .to_arrow() in cuDF."
    )


def columns_of_tensor(X: Any, columns: Array) -> Any:
    """Return some columns of a dense tensor, in its own type and on its own device."""
    from array_api_compat import array_namespace

    return array_namespace(X).take(X, _beside(X, columns), axis=1)


def _beside(X: Any, values: Array) -> Any:
    """Copy a small array to where ``X`` lies. JAX moves it by itself, also for a sharded ``X``."""
    from array_api_compat import array_namespace, device

    where = None if is_a(X, "jax", "Array") else device(X)
    return array_namespace(X).asarray(np.array(values), device=where)


#: Makes some arrays of a block's values, which are then summed; it is also handed the block's rows.
Terms = Callable[[Any, Array], Iterator[Any]]


class DeviceArray:
    """A matrix on a GPU. It gives sums, and refuses to give its rows."""

    def __init__(self, X: Any) -> None:
        from array_api_compat import array_namespace

        if is_a(X, "torch", "Tensor"):
            if str(X.layout) != "torch.strided":
                raise _not_dense("X")
            X = X.detach()
        self._X, self._xp, self.shape = X, array_namespace(X), tuple(X.shape)
        is_complex = self._xp.isdtype(X.dtype, "complex floating")
        self.dtype = np.dtype(np.complex128 if is_complex else np.float64)

    def refuse(self, *args: object, **options: object) -> NoReturn:
        """Say how to move the rows, which something has asked for."""
        raise UsageError(
            "X is on a GPU, and this needs its rows. Copy it to main memory: {how}. Or, to leave "
            "it there, use a {method} that works from sums, such as chi2, chi2_docs or chi2_trend, "
            "with neither a measurement in {given} nor sampling weights beside it.",
            how=_MOVE,
        )

    __array__ = __getitem__ = refuse

    def sums(
        self, labels: EncodedLabels, weightings: Sequence[Floats | None], terms: Terms
    ) -> Floats:
        """Return a table by class and column for each of the terms and each way to weigh the rows.

        Rows are taken class by class, so a block has few classes, whose sums are one product.
        """
        (starts, order), xp, found = labels.grouped, self._xp, None
        classes = np.repeat(np.arange(labels.n_subsets), np.diff(starts))
        weights = np.array([np.ones(self.shape[0]) if w is None else w for w in weightings])
        runs = (
            range(*starts[[some.start, some.stop]]) for some in steps(labels.n_subsets, _CLASSES)
        )
        with self._in_float64(), np.errstate(all="ignore"):
            for at in (run[part] for run in runs for part in steps(len(run), self._height)):
                rows, own = order[at.start : at.stop], classes[at.start : at.stop]
                span = slice(own[0], own[-1] + 1)
                numbers = self._copied(np.arange(span.start, span.stop)[:, None])
                is_member = xp.astype(self._copied(own[None]) == numbers, xp.float64)
                adding = is_member * self._copied(weights[:, None, rows])
                adding = xp.reshape(adding, (-1, len(rows)))
                sums = on_host(xp.stack([adding @ each for each in terms(self._block(rows), rows)]))
                if found is None:
                    found = np.zeros((len(sums), len(weights), labels.n_subsets, self.shape[1]))
                found[:, :, span] += sums.reshape(*found.shape[:2], -1, self.shape[1])
        assert found is not None
        return found

    def counts(
        self, labels: EncodedLabels, weightings: Sequence[Floats | None], with_presence: bool
    ) -> Floats | None:
        """Return `sums` of the values and of their presence, or ``None`` if any is not a count."""
        xp, are_sound = self._xp, list[Any]()

        def terms(x: Any, _: Array) -> Iterator[Any]:
            are_sound.append(xp.min(x) >= 0)  # the sums show any infinity
            yield x
            if with_presence:
                yield xp.astype(x > 0, xp.float64)

        found = self.sums(labels, weightings, terms)
        with np.errstate(all="ignore"):
            return found if all(map(bool, are_sound)) and np.isfinite(found[0, 0].sum()) else None

    def powers(
        self,
        labels: EncodedLabels,
        origins: Floats,
        lengths: Floats | None = None,
        scales: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Return the weight of the gaps and the sums of z to z⁴, by class; and the bounds of z.

        z is the value less its column's origin, or else ``scale · (value - length · origin)``.
        """
        xp, ends = self._xp, list[Array]()

        def terms(x: Any, rows: Array) -> Iterator[Any]:
            shift = self._copied(origins)
            z = x - (shift if lengths is None else self._copied(lengths[rows, None]) * shift)
            z = z if scales is None else z * self._copied(scales[rows, None])
            is_gap = is_out = xp.isnan(z)
            if labels.weights is not None:
                is_out = is_gap | self._copied(labels.weights[rows, None] == 0)
            zero, infinity = self._copied(np.zeros(1)), self._copied(np.full(1, np.inf))
            low, high = xp.where(is_out, infinity, z), xp.where(is_out, -infinity, z)
            ends.append(on_host(xp.stack([xp.min(low, axis=0), xp.max(high, axis=0)])))
            yield xp.astype(is_gap, xp.float64)
            yield (z := xp.where(is_out, zero, z))
            yield (squares := z * z)
            yield squares * z
            yield squares * squares

        sums = self.sums(labels, [labels.weights], terms)[:, 0]
        bounds = np.array([np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]])
        return sums, np.where(bounds[0] <= bounds[1], bounds, 0.0)

    def weighted_sums(self, labels: EncodedLabels) -> Floats:
        """Return the sums of the values by class."""
        return np.asarray(self.sums(labels, [labels.weights], lambda x, _: iter([x]))[0, 0])

    def typical_values(self) -> Floats:
        """Return each column's least value, if all lie far from 0 and close to it; or else 0."""
        low, high = self.powers(as_one_class(self.shape[0]), np.zeros(self.shape[1]))[1]
        with np.errstate(invalid="ignore"):
            return np.where(np.abs(low) > 10 * (high - low), low, 0.0)

    def by_row(self, summary: Callable[[Any, Any], Any]) -> Array:
        """Return one number for each row, which ``summary(xp, block)`` gives for a block."""
        with self._in_float64(), np.errstate(all="ignore"):
            runs = (np.arange(at.start, at.stop) for at in steps(self.shape[0], self._height))
            return np.concatenate([on_host(summary(self._xp, self._block(rows))) for rows in runs])

    def totals(self, terms: Callable[[Any, Any], Sequence[Any]]) -> Floats:
        """Return each column's sum of each array that ``terms(xp, block)`` gives."""
        xp, labels = self._xp, as_one_class(self.shape[0])

        def as_floats(x: Any, _: Array) -> Iterator[Any]:
            return (xp.astype(each, xp.float64) for each in terms(xp, x))

        return self.sums(labels, [None], as_floats)[:, 0, 0]

    def row(self, i: int) -> Floats:
        """Return one row, for a message about a value in it."""
        with self._in_float64():
            return np.ravel(on_host(self._block(np.array([i]))))

    @property
    def _height(self) -> int:
        return max(_BLOCK // max(int(self.shape[1]), _CLASSES), 1)

    def _copied(self, values: Array) -> Any:
        return _beside(self._X, values)

    def _block(self, rows: Array) -> Any:
        xp = self._xp
        return xp.astype(xp.take(self._X, self._copied(rows.astype(np.int64)), axis=0), xp.float64)

    def _in_float64(self) -> AbstractContextManager[object]:
        """JAX has float64 only on request, and some devices have none."""
        if is_a(self._X, "jax", "Array"):
            jax = sys.modules["jax"]
            allowing = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
            return cast(AbstractContextManager[object], allowing(True))
        from array_api_compat import device

        if "float64" not in self._xp.__array_namespace_info__().dtypes(device=device(self._X)):
            raise ValueError(
                f"X is on a device that has no float64, which exact sums need. Copy it to main "
                f"memory: {_MOVE}."
            )
        return nullcontext()
