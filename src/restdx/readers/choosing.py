"""Which of a study's files are read: the wanted atlases, each in one preprocessing, and one session of each person."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from restdx.atlases import Atlas, advice_to_derive, atlas_called, default_atlases
from restdx.cohort.roles import plain_name
from restdx.cohort.sessions import FIRST, JOIN, LAST, by_name, in_time, meant, named
from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.layouts import nbs, table
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.names import RUN_FOLDER


def choose_files(
    study: Study, atlases: Sequence[str], variant: str | None, given: Mapping[str, Atlas]
) -> list[SeriesFile]:
    """The files of the wanted atlases, each in one preprocessing."""
    files = _with_the_users_atlas(study.files, atlases)
    found = list(dict.fromkeys(file.atlas for file in files))
    for name in atlases:
        if name not in found:
            raise InputError(
                f"The study has no series in atlas {name!r}. It has: {first_few((n or 'unnamed' for n in found), 12)}."
                + advice_to_derive(atlas_called(name, given), (atlas_called(each, given) for each in found))
            )
    # Beside files that name their atlas, those that do not are something else.
    wanted = list(atlases) or default_atlases([name for name in found if name] or found)
    if not atlases and (others := [name for name in found if name and name not in wanted]):
        account.decided(
            f"Only {', '.join(wanted)} are read", f"they are the papers', beside {first_few(others)}", "--atlas"
        )
    for file in files:
        account.passed_over(
            "file", file.path, "another atlas" if file.atlas else "its name gives no atlas, and others' do"
        )
    chosen = []
    for name in wanted:
        own = [file for file in files if file.atlas == name]
        variants = Counter(file.variant for file in own)
        pick = _pick_variant(variants, variant, study.usual_variant)
        chosen += [file for file in own if file.variant == pick]
        _pass_over([file for file in own if file.variant != pick], "another preprocessing")
        if len(variants) > 1 and variant is None:
            account.decided(f"Only {pick} is read", f"it is the usual one of {first_few(variants)}", "--variant")
    if study.layout not in (table.LAYOUT, table.STACK, nbs.LAYOUT):
        _require_no_namesakes(chosen)
    return chosen


def choose_sessions(files: Sequence[SeriesFile], session: str | None) -> list[SeriesFile]:
    """One session of each person, or all if the user says so. Two may be before and after a treatment."""
    of_person: dict[str, dict[str, None]] = defaultdict(dict)
    for file in files:
        of_person[file.person][file.session] = None
    names = sorted({file.session for file in files}, key=by_name)
    several = [person for person, own in of_person.items() if len(own) > 1]
    if session is None and several:
        raise InputError(
            f"{first_few(several, 3)} {'has' if len(several) == 1 else 'have'} several sessions "
            f"({first_few(name or 'unnamed' for name in names)}), which may be before and after a treatment. Read one "
            f"with --session {names[0] or FIRST}, or all as one scan with --session {JOIN}."
        )
    if session is None or session.lower() == JOIN:
        if several:
            account.decided(f"The sessions of {len(several)} people are joined into one scan each", "--session says so")
        return list(files)
    picks: dict[str, str | None]
    if one := named(names, session):
        picks = dict.fromkeys(of_person, one)
    elif session.lower() in (FIRST, LAST):
        picks = {person: meant(own, session) for person, own in of_person.items()}
        if several:
            order = first_few(name or "unnamed" for name in in_time(of_person[several[0]]))
            evidence = f"by their names, the order of {several[0]}'s is {order}"
            account.decided(f"Each person's {session.lower()} session is read", evidence, "--session NAME")
    else:
        known = first_few(filter(None, names)) or "none that is named"
        fix = (
            "Name one of those"
            if any(names)
            else "To name sessions, give each scan a row with its person's ID and a column session"
        )
        raise InputError(f"No series is of the session {session!r}. The study has {known}. {fix}.")
    _pass_over([file for file in files if file.session != picks[file.person]], "another session")
    return [file for file in files if file.session == picks[file.person]]


def _pass_over(files: Sequence[SeriesFile], reason: str) -> None:
    for file in files:
        account.passed_over("file", file.path, reason)


def _with_the_users_atlas(files: Sequence[SeriesFile], atlases: Sequence[str]) -> list[SeriesFile]:
    """One name that no file has goes to the files that name no atlas."""
    found = {file.atlas for file in files}
    strangers = [name for name in atlases if name not in found]
    # An atlas may also be called as its files' BIDS names call it.
    for name in strangers:
        if any(
            labelled := [
                name in map(plain_name, re.findall(r"(?:seg|atlas)-([^_]+)", file.path.name)) for file in files
            ]
        ):
            files = [
                replace(file, atlas=name) if is_its else file for file, is_its in zip(files, labelled, strict=True)
            ]
            return _with_the_users_atlas(files, atlases)
    if UNNAMED not in found or len(strangers) != 1:
        return list(files)
    account.decided(f"The files that name no atlas are in {strangers[0]}", "you named it, and no other file is in it")
    return [replace(file, atlas=strangers[0]) if file.atlas == UNNAMED else file for file in files]


def _require_no_namesakes(files: Sequence[SeriesFile]) -> None:
    """One name in two folders may be two people or two preprocessings, unless the folders are sessions' or runs'."""
    first: dict[tuple[str, ...], Path] = {}
    for file in files:
        other = first.setdefault((file.person, file.atlas, file.session, file.path.name), file.path)
        if other != file.path and len({RUN_FOLDER.sub("", f"/{each.as_posix()}") for each in (other, file.path)}) > 1:
            raise InputError(
                f"{file.path} has the name of {other}, and nothing says that they are runs of one person. Point at "
                "one folder, or list the files in a cohort table."
            )


def _pick_variant(files_of: Counter[str], wanted: str | None, usual: str) -> str:
    found = list(files_of)
    if wanted is None and (len(found) == 1 or usual in found):
        return usual if usual in found else found[0]
    parts = [part.strip().lower() for part in (wanted or "").split(",") if part.strip()]
    matching = [name for name in found if name == wanted]
    # A whole word first, so that "scrubbing.2" does not also mean "scrubbing.2+gsr".
    for is_in in (
        lambda part, name: re.search(rf"(^|[_/-]){re.escape(part)}($|[_/])", name),
        lambda part, name: part in name,
    ):
        matching = matching or [name for name in found if parts and all(is_in(part, name.lower()) for part in parts)]
    if len(found) == 1 and not matching:
        raise InputError(
            f"The study has one preprocessing ({found[0] or 'unnamed'}), and not {wanted}. Leave out --variant."
        )
    if len(matching) != 1:
        commonest = max(found, key=lambda name: (files_of[name], name))
        raise InputError(
            f"The series come as {first_few((name or 'unnamed' for name in found), 10)}, and preprocessings are never "
            f"mixed. Name one, or a part of its name, with --variant, such as --variant {commonest}."
        )
    return matching[0]
