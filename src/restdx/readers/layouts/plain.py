"""A folder of series files named after people, in any format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from restdx.arrays import Array
from restdx.atlases import known_atlas
from restdx.errors import InputError, first_few
from restdx.readers import account
from restdx.readers.layouts import table as cohort_table
from restdx.readers.layouts.sorting import series_among, usual_sides
from restdx.readers.layouts.study import UNNAMED, SeriesFile, Study
from restdx.readers.matrices.reading import hold_matrices, is_matrix, numbers_in
from restdx.readers.names import RUN, SESSION_WORD, atlases_named, session_named, without_atlas
from restdx.readers.options import Hints
from restdx.readers.series.files import SUFFIXES
from restdx.readers.tables.ids import loose_id, match_ids
from restdx.readers.tables.packages import OF_PACKAGES
from restdx.readers.tables.people import is_table_of_people, read_people
from restdx.readers.tables.sheets import TABLES
from restdx.readers.tables.words import PATH_COLUMNS

PEOPLE = re.compile(r"participants?|subjects?|pheno|people|demograph|labels|cohort|clinical|metadata", re.IGNORECASE)
MOST_TABLES_OPENED = 10
MOST_FILES_WITH_A_STACK = 4  # itself, and lists of its people and regions
# The short names that publishers use, and the built-in atlases that each may stand for.
SHORT_NAMES = {"aal": ("aal116",), "ho": ("ho112", "ho111"), "dosenbach": ("dosenbach160",), "power": ("power264",)}


def people_table(folder: Path) -> Path | None:
    """The table of people at the top of a folder, if there is just one."""
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLES
        and PEOPLE.search(path.stem)
        and not re.search(r"^[.~]|^sub\w*[-_]?\d", path.name)
    ]
    # A statistics package's file beside a table is usually that table again.
    tables = [path for path in tables if path.suffix.lower() not in OF_PACKAGES] or tables
    exact = [path for path in tables if path.stem.lower() == "participants"]
    candidates = exact or tables
    return candidates[0] if len(candidates) == 1 else None


def find(folder: Path, paths: list[Path], participants: Path | None, hints: Hints, atlases: Sequence[str]) -> Study:
    """Take each series file's person and atlas from its name, unless the table of people lists the files."""
    readable = [path for path in paths if path.name.lower().endswith((*SUFFIXES, *TABLES))]
    by_content = _tables_by_content(folder, readable)
    if not participants and len(readable) == len(by_content) == 1:
        return cohort_table.find(readable[0], hints)
    own_table = people_table(folder)
    if not (own_table or participants) and len(by_content) == 1:
        own_table = by_content[0]
        account.decided(f"{own_table.name} is the table of people", "it alone has a column of IDs", "--participants")
    for path in by_content:
        account.passed_over("file", path, "another table of people")
    table = participants or own_table
    with account.keeping():  # Only its IDs are needed here. It is read again once the files are known.
        people = read_people(table, hints) if table else None
    if table and people is not None and any(name.startswith(PATH_COLUMNS) for name in people.columns):
        return cohort_table.find(table, hints)
    personal = [] if table else _personal_tables(folder, paths)
    if personal:
        people = pd.concat([read_people(path, hints) for path in personal], ignore_index=True)
        for path in personal:
            account.used("file", path, "one person's table")
    tables = {path.resolve() for path in (table, own_table, *personal, *by_content) if path}
    series = series_among(folder, [path for path in paths if path.resolve() not in tables])
    if table and people is not None and len(people) > 1 and len(series) <= MOST_FILES_WITH_A_STACK:
        with account.keeping():
            arrays = {path: values for path in series if (values := numbers_in(path)).ndim > 1}
        if len(arrays) == 1 and _is_stack(*arrays.values()):
            return cohort_table.find_stack(next(iter(arrays)), table, hints)
    listed = {loose_id(person) for person in ([] if people is None else people["participant_id"])}
    files = [_series_file(folder, path, listed, atlases, SHORT_NAMES) for path in series]
    if _part_of_ids(files):
        files = [_series_file(folder, path, listed, atlases, ()) for path in series]
    files = _with_full_names(files, atlases)
    if len({(f.person, f.atlas, f.variant) for f in files}) == len({(f.person, f.atlas) for f in files}):
        files = [replace(file, variant="") for file in files]
    files = _with_matrices_marked(files)
    own = _everyone(people, files) if personal and people is not None else None
    return Study("plain folder", files, own, own_table)


def _tables_by_content(folder: Path, paths: list[Path]) -> list[Path]:
    """Whatever a table is called, it is no series if it has a column of IDs. Only one-off names are looked into."""
    forms = defaultdict(list)
    for path in (path for path in paths if path.parent == folder and path.suffix.lower() in TABLES):
        forms[re.sub(r"\d+", "#", path.name)].append(path)
    one_off = [alike[0] for alike in forms.values() if len(alike) == 1]
    return [path for path in one_off[:MOST_TABLES_OPENED] if is_table_of_people(path)]


def _with_matrices_marked(files: list[SeriesFile]) -> list[SeriesFile]:
    kinds = defaultdict(list)
    for file in files:
        kinds[file.atlas, file.variant].append(file.path)
    if matrices := {kind for kind, paths in kinds.items() if hold_matrices(paths)}:
        account.decided("Files that are symmetric, or one triangle, hold connectivity matrices", "no series is")
    return [replace(file, is_matrix=True) if (file.atlas, file.variant) in matrices else file for file in files]


def _is_stack(values: Array) -> bool:
    return not is_matrix(values) and (is_matrix(values[0]) or is_matrix(values[..., 0]))


def _personal_tables(folder: Path, paths: list[Path]) -> list[Path]:
    """Tables of one name, such as phenotypic.csv, in the people's own folders."""
    by_name = defaultdict(list)
    for path in paths:
        if path.parent != folder and path.suffix.lower() in TABLES:
            stem = path.stem.replace(path.parent.name, "")
            if re.fullmatch(r"(?i)[\W_]*(pheno|demograph|clinical|participant|metadata)[a-z_]*", stem):
                by_name[stem, path.suffix].append(path)
    return max(by_name.values(), key=len, default=[])


def _everyone(people: pd.DataFrame, files: list[SeriesFile]) -> pd.DataFrame:
    """The people's own tables under their files' IDs, with an empty row for whoever has no table."""
    people = people.drop_duplicates()
    if len(twice := people["participant_id"][people["participant_id"].duplicated()]):
        raise InputError(f"The tables of {first_few(twice)} disagree. Correct them, or give one with --participants.")
    ids = list(dict.fromkeys(file.person for file in files))
    names = {listed: own for own, listed in match_ids(ids, people["participant_id"]).items()}
    people = people.assign(participant_id=people["participant_id"].replace(names)).set_index("participant_id")
    return people.reindex(list(dict.fromkeys([*people.index, *ids]))).reset_index()


def _series_file(
    folder: Path, path: Path, listed: set[str], atlases: Sequence[str], short: Iterable[str]
) -> SeriesFile:
    text = path.relative_to(folder).as_posix()
    suffix = next(suffix for suffix in SUFFIXES if text.lower().endswith(suffix))
    text = text[: -len(suffix)]
    session = session_named(text)
    atlas = next(iter(atlases_named(text, atlases) or atlases_named(text, short)), UNNAMED)
    parts = without_atlas(text, atlas).split("/")
    # The underscore lets a run's name stand first, or alone; but SES001 may be a person.
    bare = [part if _is_all_id(part, listed) else RUN.sub("", f"_{part}").removeprefix("_") for part in parts]
    parts = bare if any(bare) else parts
    # 3dNetCorr numbers its networks, and that number is nobody's ID.
    name = re.sub(r"_\d{3}$" if suffix == ".netts" else r"(?<=\d)_000$", "", parts[-1])
    person = _person("/".join(filter(None, [*parts[:-1], name])), listed)
    # Files that differ in more than person, atlas and run are different kinds, never runs to be joined.
    return SeriesFile(person, atlas, path, parts[-1].replace(person, "*") + path.suffix, session=session)


def _part_of_ids(files: list[SeriesFile]) -> bool:
    """Whether a short name belongs to some people, as in HO_01 beside MDD_01, and so to no atlas."""
    named = {file.person for file in files if file.atlas}
    others = {file.person for file in files} - named
    return any(file.atlas in SHORT_NAMES for file in files) and len(others) > max(1, len(named) / 10)


def _with_full_names(files: list[SeriesFile], wanted: Sequence[str]) -> list[SeriesFile]:
    """A short name stands for the built-in atlas that the user asks for, or else for the one of its size."""
    names = {}
    for short, built_in in SHORT_NAMES.items():
        paths = [file.path for file in files if file.atlas == short]
        if not paths or short in wanted:
            continue
        asked, sides = [name for name in built_in if name in wanted], usual_sides(paths)
        if fitting := asked or [name for name in built_in if len(known_atlas(name)) in sides]:
            names[short] = fitting[0]
            evidence = "you named that atlas" if asked else "they have that many regions"
            account.decided(f"The files named {short} are in {fitting[0]}", evidence, f"--atlas {short}")
        elif wanted and len(paths) == len(files):
            # The user may have their own name for it.
            names[short] = UNNAMED
    return [replace(file, atlas=names.get(file.atlas, file.atlas)) for file in files]


def _spans(text: str) -> list[str]:
    words = list(re.finditer(r"[^\W_]+", text))
    return [text[a.start() : b.end()] for at, a in enumerate(words) for b in words[at : at + 6]]


def _is_all_id(part: str, listed: set[str]) -> bool:
    """Whether what looks like a run's or session's name in a file's name belongs to a listed ID, such as p1_pre."""
    with_word = [span for span in _spans(part) if re.search(SESSION_WORD, span, re.IGNORECASE)]
    return any(loose_id(text) in listed for text in (part, *with_word))


def _person(text: str, listed: set[str]) -> str:
    """The longest run of whole words that is a listed ID, in the file's name or else its folders'; or the name."""
    for part in reversed(text.split("/")):
        spans = _spans(part)
        # Beside sub-07, another number in the name is not the ID.
        if subject := re.search(r"sub-([A-Za-z0-9]+)", part):
            spans = [span for span in spans if subject[1] in span]
        if matches := [span for span in spans if loose_id(span) in listed]:
            return max(matches, key=len)
        # A file named by a number is that person's, listed or not, whatever number its site's folder has.
        if part.isdigit():
            return part
    subject = re.search(r"sub-[A-Za-z0-9]+", text)
    return subject[0] if subject else text.rpartition("/")[2].strip("_-")
