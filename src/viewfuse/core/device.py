"""Move arrays to and from a torch device. Dense steps use the array API and run on either."""

from typing import Any

import numpy as np
from array_api_compat import is_torch_array

from viewfuse.errors import InputError, require


def check_device(device: str | None) -> None:
    """Refuse a device that is not there. None means NumPy."""
    if device is None:
        return
    torch = require("torch", extra="torch", purpose=f"device={device!r}")
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"Device {device!r} is not available ({reason}). To use NumPy, leave the device out, "
            "or for a saved model call set_params(device=None). Or name one that torch can reach."
        ) from error


def has_float64(device: str) -> bool:
    """Whether a device that is there can hold float64."""
    import torch

    try:
        torch.as_tensor(np.empty(0), device=device)
    except TypeError:
        return False
    return True


def to_device(array: Any, device: str | None) -> Any:
    """A NumPy array as a tensor on `device`, or unchanged if that is None.

    A device without float64, such as Apple's "mps", gets float32 in its place.
    """
    if device is None:
        return array
    import torch

    # torch takes neither read-only memory nor negative strides.
    array = np.require(array, requirements=["C", "W"])
    if array.dtype == np.float64 and not has_float64(device):
        array = array.astype(np.float32)
    try:
        return torch.as_tensor(array, device=device)
    except torch.cuda.OutOfMemoryError as error:
        raise InputError(
            f"Device {device!r} has too little memory for these views. Leave the device out, or "
            "send them in parts with `--stream` / stream=True."
        ) from error


def to_numpy(array: Any) -> np.ndarray:
    """An array or a tensor as a NumPy array."""
    return array.cpu().numpy() if is_torch_array(array) else np.asarray(array)
