"""Tables as statistics packages save them: SPSS, Stata and R. No code in them is run."""

import warnings
from pathlib import Path

import pandas as pd

from restdx.errors import InputError
from restdx.readers.text import check_size

OF_PACKAGES = (".sav", ".dta", ".rds", ".rda", ".rdata")
GZIP = b"\x1f\x8b"


def package_tables(path: Path) -> dict[str, pd.DataFrame]:
    """By name. A code that has a label is given as that label."""
    try:
        return _of_r(path) if path.suffix.lower().startswith(".r") else {"": _of_spss_or_stata(path)}
    except (InputError, PermissionError):
        raise
    except Exception as error:  # Neither library has one class for a damaged file.
        raise InputError(f"it could not be read ({error}); save it again, or export it as CSV") from None


def _of_spss_or_stata(path: Path) -> pd.DataFrame:
    # Imported here, as rdata is: few studies need them.
    import pyreadstat

    read = pyreadstat.read_sav if path.suffix.lower() == ".sav" else pyreadstat.read_dta
    return pd.DataFrame(read(path, apply_value_formats=True)[0])


def _of_r(path: Path) -> dict[str, pd.DataFrame]:
    import rdata

    # rdata would unpack all that there is. R's own compression is gzip, which ends with the unpacked size.
    if (content := path.read_bytes()).startswith(GZIP):
        check_size(int.from_bytes(content[-4:], "little"), "unpacked, it")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each class that it reads as its base, such as a tibble
        objects = {"": rdata.read_rds(path)} if path.suffix.lower() == ".rds" else rdata.read_rda(path)
    if not (tables := {str(name): each for name, each in objects.items() if isinstance(each, pd.DataFrame)}):
        raise InputError("it holds no data frame; save one, with a column of IDs")
    return tables
