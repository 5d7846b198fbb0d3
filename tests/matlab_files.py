"""Write nested dicts and lists as the structs and cells of each version of MATLAB."""

from itertools import count

import h5py
import numpy as np
from scipy import sparse
from scipy.io import savemat


def save_v5(path, tree, compress=False):
    def convert(value):
        if isinstance(value, dict):
            return {key: convert(item) for key, item in value.items()}
        if not isinstance(value, list):
            return value
        cell = np.empty(len(value), dtype=object)
        for i, item in enumerate(value):
            cell[i] = convert(item)
        return cell

    savemat(path, convert(tree), do_compression=compress)
    return path


def save_v7(path, tree):
    return save_v5(path, tree, compress=True)


def save_v73(path, tree):
    numbers = count()

    def write(group, name, value):
        if isinstance(value, dict):
            node = group.create_group(name)
            for key, item in value.items():
                write(node, key, item)
        elif isinstance(value, list):
            store = group.file.require_group("#refs#")
            references = [[write(store, str(next(numbers)), item).ref] for item in value]
            node = group.create_dataset(name, data=references, dtype=h5py.ref_dtype)
        elif sparse.issparse(value):
            value, node = value.tocsc(), group.create_group(name)
            node["data"] = value.data
            node["ir"], node["jc"] = np.uint64(value.indices), np.uint64(value.indptr)
            node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
        elif isinstance(value, str):
            node = group.create_dataset(name, data=np.uint16([[ord(c)] for c in value]))
            node.attrs["MATLAB_class"] = np.bytes_("char")
        else:
            node = group.create_dataset(name, data=np.atleast_2d(value).T)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in tree.items():
            write(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path
