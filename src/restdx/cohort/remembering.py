"""Results that depend on a cohort's scans alone are worked out once, also across commands."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar, cast, get_type_hints

from restdx.cache import Record
from restdx.cohort.cohort import Cohort
from restdx.cohort.digests import scans_of
from restdx.files import digest
from restdx.schema import from_plain, to_plain

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
KIND, MOST_KEPT = "results", 64


def of_scans_alone(
    function: Callable[Concatenate[Cohort, Arguments], Result],
) -> Callable[Concatenate[Cohort, Arguments], Result]:
    """The function is shown no column or measure. Whatever else it needs is an argument, and so a part of the key."""

    @wraps(function)
    def remembering(cohort: Cohort, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        store = next(iter(cohort.stores.values()))
        key = digest(function.__module__, function.__name__, scans_of(cohort), to_plain([arguments, options]))
        if key not in store.results:
            kept = dict(store.cache.get(KIND, [key])) if store.cache else {}
            if not kept:
                bare = replace(cohort.blind(()), measures={}, group_codes=None)
                kept[key] = Record(json.dumps(to_plain(function(bare, *arguments, **options))), [])
                if store.cache:
                    store.cache.put(KIND, kept.items())
            store.results = dict(list(store.results.items())[-MOST_KEPT:]) | {key: kept[key].plain}
        # Also a fresh result goes through its plain form, so that it equals a kept one.
        return cast(Result, from_plain(get_type_hints(function)["return"], json.loads(store.results[key])))

    return remembering
