"""The hash by which a recording is known again, under any name."""

import hashlib
from functools import cached_property
from typing import Self

import numpy as np

from restdx.arrays import Array


class Hashed:
    """A dataclass of arrays that are never changed."""

    @property
    def arrays(self) -> list[Array]:
        """In the order of its fields."""
        return [value for value in vars(self).values() if isinstance(value, np.ndarray)]

    @cached_property
    def digest(self) -> str:
        """Of their content."""
        content = hashlib.sha256()
        for array in self.arrays:
            content.update(np.ascontiguousarray(array).data)
        return content.hexdigest()

    def hashed(self, known: str = "") -> Self:
        """Itself, with its hash at hand: one that is known, or else one that this thread works out now."""
        vars(self)["digest"] = known or self.digest
        return self
