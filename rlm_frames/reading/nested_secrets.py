"""Find and mask the secrets inside lists, structs and maps."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from rlm_frames.engine.masking import ANY_HINT, UNMISTAKABLE, replaced
from rlm_frames.engine.secret_forms import FORMS, NAME_HINT, Form, is_card_number
from rlm_frames.engine.secret_names import certainty_of, is_id_name, is_secret_under
from rlm_frames.reading.cell_types import TEXTS, as_text, beneath


def forms_under(name: str) -> tuple[Form, ...]:
    return UNMISTAKABLE if is_id_name(name) else FORMS


def names_a_secret(names: pl.Series) -> pl.Series:
    likely = names.filter(names.str.contains(NAME_HINT)).unique()
    return names.is_in([name for name in likely if certainty_of(name)])


def suspect_cells(column: pl.Series, name: str) -> pl.Series:
    rows = pl.int_range(len(column), dtype=pl.UInt32, eager=True)
    return pl.concat([rows.clear(), *_suspect_leaves(rows, column, name)]).unique().sort()


def _suspect_leaves(rows: pl.Series, values: pl.Series, name: str) -> Iterator[pl.Series]:
    """Yield the rows in which some value, at any depth, has a hint of a secret or the name of one."""
    values = beneath(values)
    if certainty_of(name):
        yield rows.filter(values.is_not_null())
    elif isinstance(values.dtype, pl.Struct):
        for field in values.struct.unnest():
            yield from _suspect_leaves(rows, field, field.name)
    elif values.dtype.is_nested():
        lists = values.map.entries() if isinstance(values.dtype, pl.Map) else values
        items = pl.DataFrame({"row": rows, "item": lists}).explode("item")
        yield from _suspect_leaves(items["row"], items["item"], "")
    elif isinstance(values.dtype, TEXTS) or values.dtype in (pl.Int64, pl.UInt64):
        texts = as_text(values)
        # It may be the name of the value beside it.
        if name.lower() in ("name", "key"):
            yield rows.filter(names_a_secret(texts))
        yield rows.filter(texts.str.contains(ANY_HINT))


def secrets_inside(value: Any, name: str) -> list[str]:
    secrets: list[str] = []

    def noted(secret: str) -> str:
        secrets.append(secret)
        return secret

    masked_value(value, name, noted)
    return secrets


def masked_value(value: Any, name: str, mask_for: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        keys = (item for key, item in value.items() if str(key).lower() in ("name", "key"))
        label = str(next(keys, name))
        names = {key: label if str(key).lower() == "value" else str(key) for key in value}
        return {key: masked_value(item, names[key], mask_for) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_value(item, name, mask_for) for item in value]
    if isinstance(value, bytes):
        return masked_value(value.decode("latin-1"), name, mask_for).encode("latin-1")
    if isinstance(value, int) and not isinstance(value, bool):
        is_card = is_card_number(str(value)) and not is_id_name(name)
        return None if is_card or is_secret_under(name, str(value)) else value
    if not isinstance(value, str):
        return value
    if is_secret_under(name, value):
        return mask_for(value)
    return replaced(value, [span for form in forms_under(name) for span in form.find(value)], mask_for)
