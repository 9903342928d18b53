"""Numbers, lists and the names of variables, as a journal would print them."""

import math
import re
from collections.abc import Iterable

SMALLEST_P = 0.001
VARIABLES = {
    "mean_fd": "head motion",
    "frames": "scan length",
    "stated frames": "scan length",
    "runs": "number of runs",
    "dead regions": "number of regions without signal",
    "dead_regions": "number of regions without signal",
    "which regions are dead": "location of regions without signal",
    "unlikeness to the cohort": "atypical connectivity",
    "first_score": "baseline score",
    "listed_diagnosis": "diagnosis",
    "tr": "TR",
}
SCALES = re.compile(r"\b(hamd|hama|hdrs|madrs|bdi|phq|qids|ados|adi|iq|fiq)(?=\b|\d)")
AROUND_A_VARIABLE = re.compile(r"(change in |)(.*?)( at .*|, within sites|)")
UNITS = {"age": "years", "education": "years", "mean_fd": "mm", "hamd": "points", "hama": "points"}


def number(value: float, digits: int = 3) -> str:
    """To about this many significant digits, with no exponent and no negative zero."""
    if not math.isfinite(value):
        return "n/a"
    decimals = min(6, max(0, digits - 1 - math.floor(math.log10(abs(value))))) if value else 0
    text = f"{value:z,.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def p_number(p: float) -> str:
    """For a table."""
    return f"<{SMALLEST_P}" if p < SMALLEST_P else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_value(p: float) -> str:
    """For a sentence: "p = 0.023", or "p < 0.001"."""
    return f"p < {SMALLEST_P}" if p < SMALLEST_P else f"p = {p_number(p)}"


def with_interval(estimate: tuple[float, float, float], *more: str) -> str:
    """Such as "0.79 (95% CI 0.74 to 0.83)", with anything more inside the brackets."""
    value, low, high = estimate
    inside = [*([] if math.isnan(low) else [f"95% CI {low:z.2f} to {high:z.2f}"]), *more]
    return f"{value:z.2f}" + (f" ({'; '.join(inside)})" if inside else "")


def listed(items: Iterable[object], joint: str = "and") -> str:
    """Such as "age, sex and site"."""
    *others, last = list(dict.fromkeys(map(str, items))) or [""]
    return f"{', '.join(others)} {joint} {last}" if others else last


def counted(count: int, one: str, several: str = "") -> str:
    """Such as "1 scan" and "3 scans"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def capitalised(text: str) -> str:
    """With its other letters as they are."""
    return text[:1].upper() + text[1:]


def variable(name: str) -> str:
    """A column or a measured confound, in words: `mean_fd` is head motion."""
    parts = AROUND_A_VARIABLE.fullmatch(name)
    before, stem, after = parts.groups() if parts else ("", name, "")
    return SCALES.sub(lambda scale: scale[0].upper(), f"{before}{VARIABLES.get(stem, stem)}{after}".replace("_", " "))


def variables(names: Iterable[str]) -> str:
    """Several, as a list in a sentence."""
    return listed(map(variable, names))
