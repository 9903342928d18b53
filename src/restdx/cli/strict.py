"""A command that drops none of its options."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from restdx.errors import InputError


class StrictCommand(TyperCommand):
    """Of `--confounds a --confounds b`, the parser would keep the last and say nothing."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                how = {"CONDITION": ' Join conditions with "and".', "A,B": " Separate the values with commas."}
                raise InputError(
                    f"{option.opts[0]} is given {count} times. Give it once.{how.get(option.metavar or '', '')}"
                )
        return super().parse_args(ctx, args)
