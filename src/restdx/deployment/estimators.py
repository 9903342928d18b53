"""scikit-learn's estimators as bytes, by skops, which unlike pickle builds only trusted types."""

import re
from typing import Any

from restdx.errors import InputError, first_few

# Beside those that skops trusts: scikit-learn's own classes, its metrics, and its tests for selecting features.
ALSO_TRUSTED = re.compile(
    r"sklearn\.(?!datasets|externals|utils)[\w.]+\._?[A-Z]\w*|sklearn\.(feature_selection|metrics)\.[\w.]+"
    r"|sklearn\.utils\._bunch\.Bunch|numpy\.dtype"
)


def dump_estimator(estimator: Any) -> bytes:
    """An estimator's bytes, if they could be loaded again.

    Args:
        estimator: Fitted or not.
    """
    # Imported here: it imports all of scikit-learn, and few models need it.
    from skops import io

    content: bytes = io.dumps(estimator)
    _trusted_types(content)
    return content


def load_estimator(content: bytes) -> Any:
    """The reverse of `dump_estimator`.

    Args:
        content: Its bytes.
    """
    from skops import io

    return io.loads(content, trusted=_trusted_types(content))


def _trusted_types(content: bytes) -> list[str]:
    from skops import io

    types: list[str] = io.get_untrusted_types(data=content)
    if foreign := [name for name in types if not ALSO_TRUSTED.fullmatch(name)]:
        raise InputError(
            f"A model file holds only scikit-learn's own estimators, and not {first_few(foreign)}. Use those, or "
            "write the model as a subclass that declares what it learns."
        )
    return types
