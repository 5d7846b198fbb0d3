"""Turn a fitted estimator into JSON and arrays, and back.

Loading only ever calls the constructors of listed classes: a file names no module and no function.

Null, booleans, finite numbers, text and lists stand for themselves. Any other value is an object
with one of these values of `type`, and the keys beside it:

float        value: "nan", "inf" or "-inf"
scalar       dtype, value: a NumPy number
tuple        items
dict         items: pairs of key and value
array        member: a .npy file, version 1.0, of numbers, text or times
objects      member, shape: an object array, as a JSON list in row order
sparse       layout, shape, data, indices, indptr: a CSR or CSC array or matrix
frame        index, columns, data: one value for each column
series       index, name, data
index        name, data
categorical  codes, categories, ordered
record       name, fields: a listed dataclass or named tuple
estimator    name, parameters, state

An estimator's `state` holds its public results; `_intake`, which is its preprocessor;
`_predictor`, which labels new samples; and `_read_options`, with which the command read its files.
"""

import dataclasses
import inspect
import math
import os
import pkgutil
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse import limits
from viewfuse.blocks.stored import Stored
from viewfuse.errors import InputError, examples
from viewfuse.store.model_file import ARRAY_KINDS, ModelFile

_SPARSE = {
    "csr_array": sparse.csr_array,
    "csc_array": sparse.csc_array,
    "csr_matrix": sparse.csr_matrix,
    "csc_matrix": sparse.csc_matrix,
}
# The attributes of an estimator that have another name in the file.
_STORED_AS = {"_preprocessor": "_intake"}
_LOADED_AS = {stored: name for name, stored in _STORED_AS.items()}


class StateWriter:
    """Describes values in JSON, and collects in `members` the arrays that the JSON refers to.

    `classes` maps the name under which a class is stored to its place, as "module:Class".
    """

    def __init__(self, classes: Mapping[str, str]) -> None:
        self.members: dict[str, Any] = {}
        self._classes = classes
        # Holding on to each array keeps its id from being reused.
        self._seen: dict[int, tuple[np.ndarray, Any]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return _node("scalar", dtype=value.dtype.name, value=self.encode(value.item()))
        if isinstance(value, float) and not math.isfinite(value):
            return _node("float", value=str(value))
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Stored):
            return None  # a result too large for memory; no prediction needs it
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, list | range):
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return _node("tuple", items=self.encode(list(value)))
        if isinstance(value, Mapping):
            return _node("dict", items=self.encode([list(pair) for pair in value.items()]))
        if isinstance(value, np.ndarray):
            if id(value) not in self._seen:
                self._seen[id(value)] = value, self._array(value)
            return self._seen[id(value)][1]
        if sparse.issparse(value):
            matrix = value if type(value) in _SPARSE.values() else sparse.csr_array(value)
            parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
            return self._node("sparse", layout=type(matrix).__name__, shape=matrix.shape, **parts)
        if isinstance(value, pd.DataFrame):
            columns = [_cells(column) for _, column in value.items()]
            return self._node("frame", index=value.index, columns=value.columns, data=columns)
        if isinstance(value, pd.Series):
            return self._node("series", index=value.index, name=value.name, data=_cells(value))
        if isinstance(value, pd.Index):
            return self._node("index", name=value.name, data=_cells(value))
        if isinstance(value, pd.Categorical):
            parts = {"codes": value.codes, "categories": value.categories, "ordered": value.ordered}
            return self._node("categorical", **parts)
        return self._object(value)

    def _node(self, kind: str, **parts: Any) -> dict[str, Any]:
        return _node(kind, **self._each(parts))

    def _each(self, parts: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.encode(part) for name, part in parts.items()}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind in ARRAY_KINDS:
            return _node("array", member=self._add(array, "npy"))
        if array.dtype != object:
            raise InputError(f"An array of type {array.dtype} cannot be saved in a model file.")
        items = [item if type(item) is str else self.encode(item) for item in array.flat]
        return _node("objects", member=self._add(items, "json"), shape=list(array.shape))

    def _add(self, content: Any, suffix: str) -> str:
        name = f"arrays/{len(self.members)}.{suffix}"
        self.members[name] = content
        return name

    def _object(self, value: Any) -> dict[str, Any]:
        cls = type(value)
        alike = (key for key, place in self._classes.items() if place.endswith(f":{cls.__name__}"))
        name = next((key for key in alike if pkgutil.resolve_name(self._classes[key]) is cls), None)
        if name is None:
            raise InputError(
                f"A {cls.__module__}.{cls.__name__} cannot be saved: a model file holds only data "
                "and viewfuse's own classes. Use one of those in its place."
            )
        if dataclasses.is_dataclass(value) or isinstance(value, tuple):
            fields = {field: getattr(value, field) for field in inspect.signature(cls).parameters}
            return _node("record", name=name, fields=self._each(fields))
        parameters = value.get_params(deep=False)
        # A generator's state after the fit says nothing of the seed that it had before.
        if isinstance(parameters.get("random_state"), np.random.Generator | np.random.RandomState):
            parameters["random_state"] = None
        state = {key: part for key, part in vars(value).items() if "_" in (key[0], key[-1])}
        _check_state_names(cls, state)
        state = {_STORED_AS.get(key, key): part for key, part in state.items()}
        return _node(
            "estimator", name=name, parameters=self._each(parameters), state=self._each(state)
        )


class StateReader:
    """Rebuilds values from a model file. Use it inside `open_model_file`, which words errors."""

    def __init__(self, file: ModelFile, classes: Mapping[str, str]) -> None:
        self._file, self._classes = file, classes
        self._members: dict[str, np.ndarray] = {}
        self._n_nodes = 0

    def decode(self, node: Any, depth: int = 0) -> Any:
        if not isinstance(node, dict | list):
            return node
        self._n_nodes += 1
        limits.check_nesting(self._file.path, depth, self._n_nodes)
        if isinstance(node, list):
            return [self.decode(item, depth + 1) for item in node]

        def part(name: str) -> Any:
            return self.decode(node[name], depth + 1)

        def each(name: str) -> dict[str, Any]:
            return {key: self.decode(item, depth + 1) for key, item in node[name].items()}

        match node["type"]:
            case "float":
                return float(node["value"])
            case "scalar" if np.dtype(node["dtype"]).kind in "biuf":
                return np.dtype(node["dtype"]).type(part("value"))
            case "tuple":
                return tuple(self.decode(item, depth + 1) for item in node["items"])
            case "dict":
                return dict(self.decode(pair, depth) for pair in node["items"])
            case "array" | "objects":
                return self._member(node, depth)
            case "sparse":
                arrays = part("data"), part("indices"), part("indptr")
                return self._sparse(node["layout"], part("shape"), *arrays)
            case "frame":
                frame = pd.DataFrame(dict(enumerate(part("data"))), index=part("index"), copy=False)
                frame.columns = part("columns")
                return frame
            case "series":
                return pd.Series(part("data"), index=part("index"), name=part("name"), copy=False)
            case "index":
                return pd.Index(part("data"), name=part("name"), tupleize_cols=False)
            case "categorical":
                return pd.Categorical.from_codes(part("codes"), part("categories"), part("ordered"))
            case "record":
                return self._construct(node["name"], each("fields"))
            case "estimator":
                estimator, state = self._construct(node["name"], each("parameters")), each("state")
                _check_state_names(type(estimator), state)
                vars(estimator).update({_LOADED_AS.get(key, key): x for key, x in state.items()})
                return estimator
        raise self._file.newer(f"holds a value of the unknown type {examples([node['type']])}")

    def _member(self, node: dict[str, Any], depth: int) -> np.ndarray:
        # Each member is read once, however often it is referred to, so memory follows the file.
        name = node["member"]
        if name not in self._members:
            if node["type"] == "array":
                self._members[name] = self._file.array(name)
            else:
                items = self.decode(list(self._file.json(name)), depth + 1)
                self._members[name] = np.fromiter(items, object, len(items)).reshape(node["shape"])
        return self._members[name]

    def _sparse(self, layout: str, shape: Any, data: Any, indices: Any, indptr: Any) -> Any:
        limits.check_shape(self._file.path, shape, n_stored=len(data))
        matrix = _SPARSE[layout]((data, indices, indptr), shape=shape)
        # SciPy's compiled routines trust the indices, and would read outside the arrays.
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("the row pointers of a sparse matrix are out of order")
        matrix.check_format(full_check=True)
        return matrix

    def _construct(self, name: str, arguments: dict[str, Any]) -> Any:
        if name not in self._classes:
            raise self._file.newer(f"holds a {examples([name])}, which is not a known class")
        cls = pkgutil.resolve_name(self._classes[name])
        if unknown := sorted(set(arguments) - set(inspect.signature(cls).parameters)):
            raise self._file.newer(f"gives {name} the unknown setting {examples(unknown)}")
        return cls(**arguments)


def _node(kind: str, **parts: Any) -> dict[str, Any]:
    return {"type": kind, **parts}


def _cells(column: pd.Series | pd.Index) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return column.to_numpy(dtype=object, na_value=None)


def _check_state_names(cls: type, names: Mapping[str, Any]) -> None:
    """Fitted state cannot take the place of a method, a class attribute or a parameter."""
    for name in names:
        is_state = name.isidentifier() and "_" in (name[0], name[-1]) and name[:2] != "__"
        if not is_state or hasattr(cls, name):
            raise ValueError(f"{name!r} cannot be part of the fitted state of {cls.__name__}")
