"""A command that drops no list or condition that it was given."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from restdx.errors import InputError

# By how the help shows an option's value. Of any other option, the last one wins, as in most programs.
HOW_TO_JOIN = {
    "CONDITION": 'Join the conditions with "and".',
    **dict.fromkeys(("A,B", "A,B,C"), "Separate the values with commas."),
}


class StrictCommand(TyperCommand):
    """Of `--confounds a --confounds b`, the parser would keep the last and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and (advice := HOW_TO_JOIN.get(option.metavar or "")):
                raise InputError(f"{option.opts[0]} is given {count} times. Give it once. {advice}")
        return super().parse_args(ctx, args)
