"""A user's inputs and labels, checked against a model's ports and handed out in batches."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from systola.arrays import map_array
from systola.errors import SystolaError, quote
from systola.program.elements import Matrix
from systola.trained.network import Port

READ_BYTES = 2**24
"""Of a file that is held in memory at a time."""


def _shape_text(shape: Sequence[object]) -> str:
    return "×".join(map(str, shape)) or "one number"


def _path_of(given: object) -> Path | None:
    return Path(given) if isinstance(given, str | os.PathLike) else None


def _as_array(given: Any, where: str) -> Matrix:
    if path := _path_of(given):
        return map_array(path)
    try:
        return np.asarray(given)
    except (ValueError, TypeError, RuntimeError):
        raise SystolaError(f"{where}: not an array; pass a NumPy array") from None


def _read_archive(path: Path) -> dict[str, Matrix]:
    try:
        with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as archive:
            return dict(archive)
    except OSError as error:
        raise SystolaError(f"{path}: {error.strerror}; check the path") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError):
        raise SystolaError(
            f"{path}: not a whole .npz of numbers; save it with numpy.savez"
        ) from None


class Samples:
    def __init__(self, given: object, ports: Sequence[Port]) -> None:
        """`given` is an array or a file, or for several ports a mapping of their names."""
        path, self._ports = _path_of(given), ports
        self.name, names = str(path or "the inputs"), [port.name for port in ports]
        if path and path.suffix.lower() == ".npz":
            given = _read_archive(path)
        if isinstance(given, Mapping) and len(given) == len(ports) == 1:
            [given] = given.values()
        if not isinstance(given, Mapping) and len(ports) == 1:
            given = {names[0]: given}
        if not isinstance(given, Mapping) or set(given) != set(names):
            raise SystolaError(
                f"{self.name}: the model's inputs are {', '.join(map(quote, names))}; give an "
                "array under each of these names, in a .npz file or a dict"
            )
        self._sources = [given[name] for name in names]
        arrays = self.arrays()
        self.batch, self.count = ports[0].batched_shape[0], len(arrays[0])
        for port, array in zip(ports, arrays, strict=True):
            if len(array) * self.batch != self.count * port.batched_shape[0]:
                raise SystolaError(
                    f"{self.name}: {quote(port.name)} has {len(array):,} samples and "
                    f"{quote(names[0])} {self.count:,}; give each as many"
                )
        self.batches = -(-self.count // self.batch)

    def arrays(self) -> list[Matrix]:
        """Return all samples for each port. A file is mapped anew, so old pages are let go."""
        pairs = zip(self._sources, self._ports, strict=True)
        return [self._checked(_as_array(source, self.name), port) for source, port in pairs]

    def _checked(self, array: Matrix, port: Port) -> Matrix:
        each, where = port.batched_shape[1:], f"{self.name}: the model's input {quote(port.name)}"
        is_wider_float = array.dtype.kind == port.dtype.kind == "f" and array.itemsize > 4
        if array.dtype.name != port.dtype.name and not is_wider_float:
            fix = f"convert them with astype('{port.dtype}') if their values are the model's"
            if port.dtype.kind in "iu" and array.dtype.kind == "f":
                fix = "quantise them with that input's scale and zero point"
            elif {port.dtype.name, array.dtype.name} == {"int8", "uint8"}:
                move = "subtract" if port.dtype.kind == "i" else "add"
                fix = f"quantise them as it does, which for pixels is usually to {move} 128"
            raise SystolaError(f"{where} is {port.dtype}, and these are {array.dtype}; {fix}")
        array = array[None] if array.shape == each else array
        if array.shape[1:] != each or not array.size:
            is_turned = array.size and sorted(array.shape[1:]) == sorted(each)
            raise SystolaError(
                f"{where} is {_shape_text(('N', *each))} for N samples, and these are "
                f"{_shape_text(array.shape)}; {'transpose' if is_turned else 'reshape'} them"
            )
        return array

    def __iter__(self) -> Iterator[list[Matrix]]:
        """Yield each batch of the file. The last is filled up with its last sample."""
        batch_bytes = sum(prod(port.shape) * port.dtype.itemsize for port in self._ports)
        step = max(1, READ_BYTES // max(1, batch_bytes))
        for start in range(0, self.batches, step):
            numbers = range(start, min(start + step, self.batches))
            parts = [
                self._part(*pair, numbers) for pair in zip(self.arrays(), self._ports, strict=True)
            ]
            yield from map(list, zip(*parts, strict=True))

    def _part(self, array: Matrix, port: Port, numbers: range) -> Matrix:
        rows = port.batched_shape[0]
        wanted = np.arange(numbers.start * rows, numbers.stop * rows).clip(max=len(array) - 1)
        with np.errstate(over="ignore"):
            part = np.asarray(array[wanted], port.dtype)
        if not (is_finite := np.isfinite(part).reshape(len(part), -1).all(axis=1)).all():
            raise SystolaError(
                f"{self.name}: sample {wanted[~is_finite][0]:,} has a value that is not a finite "
                "number; mend it or leave it out"
            )
        return part.reshape(-1, *port.shape)

    def gathered(self, batches: Sequence[Matrix]) -> Matrix:
        """Join an output's batches. One without a batch axis gains one, if there are several."""
        shape = batches[0].shape
        if shape == (self.batch,) or (len(shape) > 1 and not shape[0] % self.batch):
            return np.concatenate(batches)[: self.count * len(batches[0]) // self.batch]
        return np.stack(batches) if len(batches) > 1 else batches[0]


class Labels:
    """The right class of each sample: as numbers from 0, or as one-hot rows."""

    def __init__(self, given: object, samples: Samples, outputs: Sequence[Port]) -> None:
        where = str(_path_of(given) or "the labels")
        labels, [port, *others] = np.array(_as_array(given, where)), outputs
        classes = prod(port.shape) // samples.batch
        self._is_index = classes == 1 and port.dtype.kind == "i" and port.dtype.itemsize >= 4
        if others or (classes < 2 and not self._is_index):
            raise SystolaError(
                f"{where}: labels need one output, with a score for each class; choose such a "
                "tensor with --until"
            )
        labels = (
            labels.reshape(len(labels), -1)
            if labels.ndim and labels.size
            else labels.reshape(-1, 1)
        )
        if len(labels) != samples.count:
            raise SystolaError(
                f"{where}: {len(labels):,} labels for {samples.count:,} samples; give one for each"
            )
        is_numbers = labels.dtype.kind in "biuf"
        if (
            is_numbers
            and labels.shape[1] == classes > 1
            and np.isin(labels, (0, 1)).all()
            and (labels.sum(axis=1) == 1).all()
        ):
            labels = labels.argmax(axis=1, keepdims=True)
        limit = np.inf if self._is_index else classes
        if (
            not is_numbers
            or labels.shape[1] > 1
            or not (
                (labels >= 0) & (labels < limit) & (labels.astype(float).round() == labels)
            ).all()
        ):
            top = "" if self._is_index else f" to {classes - 1:,}"
            raise SystolaError(f"{where}: give each sample's class as a whole number from 0{top}")
        self.classes: Matrix = labels.ravel().astype(np.int64)

    def top1(self, output: Matrix) -> float:
        """Of equal scores, the first counts."""
        scores = output.reshape(len(self.classes), -1)
        predicted = scores.ravel() if self._is_index else scores.argmax(axis=1)
        return float(np.mean(predicted == self.classes))
