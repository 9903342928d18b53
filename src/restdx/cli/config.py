"""`--config`: options, each model's settings and each study's own options, from a TOML file."""

import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from restdx.errors import InputError, concerning, first_few, unknown

STUDIES = "studies"


def read_config(context: typer.Context, path: Path | None) -> Path | None:
    """A file's tables are models' settings, or under `studies` each study's options. Its other keys are defaults."""
    if not path:
        return None
    from restdx.readers.text import read_text

    with concerning(path):
        try:
            content = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML ({error}); mend that line") from None
        tables = {key: content.pop(key) for key in list(content) if isinstance(content[key], dict)}
        studies = tables.pop(STUDIES, {})
        if not all(isinstance(table, dict) for table in studies.values()):
            raise InputError(f"each study's options go under a heading of its own, such as [{STUDIES}.first]")
        context.default_map = _as_options(context, content)
        context.meta["tables"] = tables
        context.meta[STUDIES] = {name: _as_options(context, table) for name, table in studies.items()}
    return path


def _options(command: Any) -> dict[str, Any]:
    return {each.opts[0].lstrip("-"): each for each in command.params if each.opts[0].startswith("--")}


def _as_options(context: typer.Context, table: dict[str, Any]) -> dict[str, Any]:
    """One file may serve several commands, so another command's option is only named as unused."""
    own, values, unused = _options(context.command), {}, []
    commands = getattr(context.find_root().command, "commands", {}).values()
    for key, value in table.items():
        if option := own.get(key.replace("_", "-")):
            is_joined = isinstance(value, list) and not option.multiple
            value = [value] if option.multiple and not isinstance(value, list) else value
            values[option.name] = ",".join(map(str, value)) if is_joined else value
        elif any(key.replace("_", "-") in _options(command) for command in commands):
            unused.append(key)
        else:
            raise unknown("option", key, own)
    if unused:
        print(f"Not used by {context.command.name}: {', '.join(unused)}.", file=sys.stderr)
    return values


def study_names(paths: Sequence[Path]) -> list[str]:
    """Each folder's or table's name, with as many of the folders above it as tell them apart."""
    whole = [path.resolve().parent if path.stem == "cohort" and path.is_file() else path.resolve() for path in paths]
    parts = [(*path.parent.parts, path.stem if path.is_file() else path.name) for path in whole]
    for depth in range(1, max(map(len, parts)) + 1):
        if len(set(names := ["-".join(own[-depth:]) for own in parts])) == len(paths):
            return names
    raise InputError(f"{first_few(paths)} name one study twice. Give each once.")


def options_of_study(context: typer.Context, name: str, path: Path, types: Mapping[str, Any]) -> dict[str, Any]:
    """Those under its name or its path. A heading that is no study's would leave one to be read without its codes."""
    tables: dict[str, dict[str, Any]] = context.meta.get(STUDIES, {})
    config, given = context.params.get("config"), [Path(each) for each in context.params["data"]]

    def heading_of(name: str, path: Path) -> str | None:
        return next((key for key in tables if key == name or Path(key).resolve() == path.resolve()), None)

    headings = list(map(heading_of, study_names(given), given))
    if (strangers := tables.keys() - headings) and None in headings:
        raise InputError(
            f"{config} has options for the study {first_few(sorted(strangers))}, and none for "
            f"{study_names(given)[headings.index(None)]}. Correct that heading, or add an empty one for this study."
        )
    table = tables.get(heading_of(name, path) or "", {})
    if others := table.keys() - types.keys():
        raise InputError(f"{config}: {first_few(sorted(others))} cannot differ between studies. Move it to the top.")
    return {key: _typed(value, types[key], f"{config}: {key} of the study {name}") for key, value in table.items()}


def _typed(value: Any, declared: Any, where: str) -> Any:
    """As if it had been typed."""
    from restdx.schema import adapter_for

    try:
        return adapter_for(declared).validate_python(
            [list(map(str, value)) if isinstance(value, list) else str(value)]
        )[0]
    except ValueError:
        raise InputError(f"{where} cannot be {value!r}. See --help for its values.") from None
