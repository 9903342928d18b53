"""Rendering a template, with users' text escaped."""

import re
from functools import cache
from itertools import count
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from restdx._version import __version__
from restdx.report.next_steps import next_step
from restdx.report.tables import cell, printed
from restdx.words import counted, listed, number

HEADING, FEWEST_LINKS = re.compile(r"<h2>(.*?)</h2>"), 4
RUNNING_TEXT = re.compile(r"(?<=<p>)[^<]+|(?<=<li>)[^<]+|(?<=\"muted\">)[^<]+")
OPTION = re.compile(r"(?<=[ (])--[a-z][a-z-]*")


def _probability(value: float) -> str:
    return "over 99%" if value > 0.995 else "under 1%" if value < 0.005 else f"{value:.0%}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("restdx.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": cell,
        "percent": "{:.0%}".format,
        "probability": _probability,
        "number": number,
        "listed": listed,
        "counted": counted,
    }
    environment.globals |= {
        "version": __version__,
        "printed": printed,
        "is_numeric": pd.api.types.is_numeric_dtype,
        "next_step": next_step,
    }
    return environment


def render(template: str, **context: Any) -> str:
    """A page's HTML, with the values escaped."""
    return _with_links(_with_options_whole(_environment().get_template(template).render(context)))


def _with_options_whole(page: str) -> str:
    """A browser would break --cv at its hyphens. Only paragraphs and lists are touched."""
    return RUNNING_TEXT.sub(lambda text: OPTION.sub(r"<code>\g<0></code>", text[0]), page)


def _with_links(page: str) -> str:
    """A long page gets links to its parts, after its answer. Users' text is escaped by now, and holds no tag."""
    if len(titles := HEADING.findall(page)) < FEWEST_LINKS:
        return page
    links = "".join(f'<a href="#part-{at}">{title}</a>' for at, title in enumerate(titles))
    numbers = count()
    page = HEADING.sub(lambda heading: f'<h2 id="part-{next(numbers)}">{heading[1]}</h2>', page)
    return page.replace('<h2 id="part-0">', f'<nav aria-label="Parts of this page">{links}</nav>\n<h2 id="part-0">', 1)
