"""What `restdx models` prints: each model, and its settings as its class documents them."""

import inspect
import re
from typing import Any, NamedTuple

from restdx.models.registry import basis_of, make_model


class Setting(NamedTuple):
    """One setting of a model.

    Args:
        name: As `--set` takes it.
        default: Its value, as it would be typed.
        meaning: From the class's docstring.
    """

    name: str
    default: str
    meaning: str


class Listing(NamedTuple):
    """One model.

    Args:
        summary: What it is, in a sentence.
        basis: How far it can be trusted to be the model of that name.
        settings: Those that set it apart come first.
    """

    summary: str
    basis: str
    settings: list[Setting]


def listing(name: str) -> Listing:
    """Describe a model.

    Args:
        name: As `--model` takes it.
    """
    model = make_model(name)
    values = model.get_params(deep=False)
    meanings: dict[str, str] = {}
    for kind in type(model).__mro__:
        described = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", inspect.cleandoc(kind.__doc__ or ""), re.MULTILINE)
        for setting, text in described:
            meanings.setdefault(setting, " ".join(text.split()))
    names = dict.fromkeys([*(each for each in meanings if each in values), *values])
    settings = [Setting(each, as_typed(values[each]), meanings.get(each, "")) for each in names]
    return Listing((inspect.getdoc(model) or "").partition("\n")[0], basis_of(model), settings)


def as_typed(value: Any) -> str:
    """A setting's value as `--set` takes it.

    Args:
        value: A number, text, truth value, list of them, or None.
    """
    if isinstance(value, tuple | list):
        return ",".join(map(str, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
