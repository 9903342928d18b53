"""Which of a study's files are read: the wanted atlases, each in one preprocessing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from restdx.atlases import default_atlases
from restdx.errors import InputError, first_few
from restdx.readers import bids
from restdx.readers.layouts import table
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.names import RUN_FOLDER


def choose_files(study: Study, atlases: Sequence[str], variant: str | None) -> tuple[list[SeriesFile], list[str]]:
    """The files of the wanted atlases, each in one preprocessing; and notes on what was chosen.

    Args:
        study: All that the layout found.
        atlases: The atlases to read; empty takes the default ones.
        variant: A preprocessing's name or a part of it, `ses-NAME`, or both joined by a comma.
    """
    words = (variant or "").split(",")
    session = next((word.removeprefix("ses-") for word in words if word.startswith("ses-")), None)
    variant = ",".join(word for word in words if not word.startswith("ses-")) or None
    files = [file for file in study.files if session is None or bids.entities(file.path).get("ses") == session]
    if session and not files:
        raise InputError(f"No series has ses-{session} in its name. Check --variant.")
    found = list(dict.fromkeys(file.atlas for file in files))
    strangers = [name for name in atlases if name not in found]
    if UNNAMED in found and len(strangers) == 1:
        files = [replace(file, atlas=strangers[0]) if file.atlas == UNNAMED else file for file in files]
        found[found.index(UNNAMED)] = strangers[0]
    for name in atlases:
        if name not in found:
            raise InputError(
                f"The study has no series in atlas {name!r}. It has: {first_few((n or 'unnamed' for n in found), 12)}."
            )
    # Beside files that name their atlas, those that do not are something else.
    wanted = list(atlases) or default_atlases([n for n in found if n] or found)
    chosen, notes = [], []
    for name in wanted:
        by_variant = defaultdict(list)
        for file in files:
            if file.atlas == name:
                by_variant[file.variant].append(file)
        pick = _pick_variant(list(by_variant), variant, study.usual_variant)
        chosen += by_variant[pick]
        if len(by_variant) > 1:
            notes.append(f"Of {first_few(by_variant)}, only {pick} was read (--variant chooses).")
    if study.layout != table.LAYOUT:
        _require_no_namesakes(chosen)
    if len({(file.person, bids.entities(file.path).get("ses")) for file in chosen}) > len({f.person for f in chosen}):
        notes.append("Each person's sessions were joined into one scan (--variant ses-NAME reads one).")
    return chosen, list(dict.fromkeys(notes))


def _require_no_namesakes(files: Sequence[SeriesFile]) -> None:
    """One name in two folders may be two people or two preprocessings. Only a session's folder makes it a run."""
    first: dict[tuple[str, str, str], Path] = {}
    for file in files:
        other = first.setdefault((file.person, file.atlas, file.path.name), file.path)
        if other is file.path:
            continue
        if RUN_FOLDER.sub("", f"/{other.as_posix()}") != RUN_FOLDER.sub("", f"/{file.path.as_posix()}"):
            raise InputError(
                f"{file.path} has the name of {other}, and nothing says that they are runs of one person. Point at "
                "one folder, or list the files in a cohort table."
            )


def _pick_variant(found: list[str], wanted: str | None, usual: str) -> str:
    if wanted is None and (len(found) == 1 or usual in found):
        return usual if usual in found else found[0]
    matching = [name for name in found if name == wanted]
    if wanted and not matching:
        matching = [name for name in found if wanted.lower() in name.lower()]
    if len(matching) != 1:
        raise InputError(
            f"The series come as {first_few(found, 10)}, and preprocessings are never mixed. Name one, or a part of "
            "its name, with --variant."
        )
    return matching[0]
