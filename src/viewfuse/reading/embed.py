"""Stage 6: encode the views of texts and pictures, once their samples are matched."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from viewfuse import progress
from viewfuse.blocks import map_blocks
from viewfuse.core.device import check_device
from viewfuse.errors import InputError, examples, warn
from viewfuse.reading.encoders.cache import cache_of
from viewfuse.reading.encoders.hub import model_files, quiet_library
from viewfuse.reading.encoders.images import ImageEncoder
from viewfuse.reading.encoders.texts import TextEncoder
from viewfuse.reading.layout.media_columns import EmbedRequest
from viewfuse.reading.opening import file_digest
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.prose import is_english
from viewfuse.views import View, Views
from viewfuse.views.embedding import IMAGE, TEXT, Encoder
from viewfuse.views.pictures import picture_size

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PICTURES = "facebook/dinov2-small"
# Pictures are seen at the size of the model's training. Thumbnails gain nothing from that, and
# take a quarter of the time at half of it.
_SIDE = 224
# So many samples are encoded, and saved, at a time.
_BATCH = {TEXT: 512, IMAGE: 32}


def with_embeddings(data: Views, request: EmbedRequest) -> Views:
    """The data with the values of its views of texts and pictures."""
    options, pending = request.options, [view for view in data.views if view.encoder]
    if not pending:
        if options.embed and request.fitted is None:
            raise InputError(
                "There is nothing to encode: no folder of pictures or texts, and no column of "
                "prose or of paths to pictures. Leave out `--embed`, or if a column of short texts "
                "is meant, say `--kind NAME=prose`."
            )
        return data
    check_device(options.device)
    if isinstance(options.embed, Mapping) and (
        odd := set(options.embed) - {v.name for v in pending}
    ):
        raise InputError(
            f"An encoder is given for {examples(odd)}, but there is no such view of texts or "
            f"pictures. Choose from: {', '.join(view.name for view in pending)}."
        )
    chosen = {view: _choose(view, request) for view in pending}
    if isinstance(options.embed, str):
        files = model_files(options.embed, may_download=True)
        if not any(encoder.digest == files.digest for encoder in chosen.values()):
            raise InputError(f"{options.embed} encodes {files.medium}s, and there are none.")
    views = [
        _encoded(view, chosen[view], options) if view in chosen else view for view in data.views
    ]
    result = data.with_views(views)
    result.notes = [*data.notes, *(f"{v.title} was encoded by {chosen[v]}." for v in pending)]
    return result


def _choose(view: View, request: EmbedRequest) -> Encoder:
    """The encoder that the user named, else that of the fit, else the default."""
    assert view.encoder is not None and view.content is not None
    own, wanted, content = view.encoder, request.options.embed, view.content[view.observed]
    sizes = [*filter(None, map_blocks(picture_size, content))] if own.medium == IMAGE else []
    alike = [known for known in request.fitted or () if known.medium == own.medium]
    fitted = next(
        (known for known in alike if known.column == own.column), alike[0] if alike else None
    )
    name = wanted.get(view.name) if isinstance(wanted, Mapping) else wanted
    files = model_files(name, may_download=True) if isinstance(name, str) else None
    if files is not None and files.medium != own.medium:
        if isinstance(wanted, Mapping):
            raise InputError(
                f"{name} encodes {files.medium}s, but {view.title} holds {own.medium}s."
            )
        files = None
    if files is None and fitted is not None:
        return fitted._replace(column=own.column)
    if files is None:
        default = (
            PICTURES if own.medium == IMAGE else ENGLISH if is_english(content) else MULTILINGUAL
        )
        files = model_files(default, may_download=True)
    side = 0
    if own.medium == IMAGE:
        is_small = np.median([max(size) for size in sizes] or [0]) <= _SIDE // 2
        side = fitted.side if fitted else _SIDE // 2 if is_small else _SIDE
    return own._replace(model=files.model, revision=files.revision, digest=files.digest, side=side)


def _encoded(view: View, encoder: Encoder, options: ReadOptions) -> View:
    assert view.content is not None
    rows = np.flatnonzero(view.observed)
    items = view.content[rows]
    keys = map_blocks(_file_key, items) if encoder.medium == IMAGE else [*map(_text_key, items)]
    with cache_of(encoder) as cache:
        new = {key: item for key, item in zip(keys, items, strict=True) if key and key not in cache}
        if new:
            # Texts of about one length need the least padding.
            order, size = sorted(new, key=lambda key: len(new[key])), _BATCH[encoder.medium]
            encode, starts = _load(encoder, options), range(0, len(new), size)
            with progress.stage(f"Encoding {len(new):,} {encoder.medium}s", len(starts)) as advance:
                for batch in (order[start : start + size] for start in starts):
                    cache.add(batch, encode([new[key] for key in batch]))
                    advance()
        values = np.full((len(view.observed), cache.width), np.nan, np.float32)
        for row, key in zip(rows, keys, strict=True):
            values[row] = cache.get(key)
    observed = ~np.isnan(values[:, 0])
    if not observed.any():
        raise InputError(
            f"{view.title} has no {encoder.medium} that can be read: {examples(items)}."
        )
    if len(lost := view.content[view.observed & ~observed]):
        warn(
            f"{view.title}: {len(lost):,} picture(s) are damaged or absent, so their samples lack "
            f"this view: {examples(lost, 10)}."
        )
    stem = encoder.column or encoder.medium
    names = np.array([f"{stem}: {at}" for at in range(values.shape[1])], dtype=object)
    return replace(view, values=values, observed=observed, feature_names=names, encoder=encoder)


def _load(encoder: Encoder, options: ReadOptions) -> Callable[[Sequence[str]], np.ndarray]:
    files = model_files(encoder.model, encoder.revision or None, may_download=bool(options.embed))
    if files.digest != encoder.digest:
        raise InputError(
            f"The weights in {files.folder} are not those that the model was fitted with. Give a "
            "copy of those with `--encoder FOLDER`, or fit again."
        )
    load = partial(ImageEncoder, side=encoder.side) if encoder.medium == IMAGE else TextEncoder
    try:
        with quiet_library():
            return load(files.folder, options.device)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{encoder.model} cannot be used to encode {encoder.medium}s, or not without running "
            f"its own code ({str(error).splitlines()[0]}). Choose another encoder."
        ) from error


def _text_key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


def _file_key(path: str) -> bytes:
    """Empty if there is no such file."""
    return file_digest(Path(path)) if Path(path).is_file() else b""
