"""Files as text, within the size limit."""

from pathlib import Path

from restdx.errors import InputError

LARGEST_FILE = 256 << 20
MISSING = frozenset({"", "n/a", "na", "nan", "#n/a", "null", "[]", "-9999", "-", ".", "?"})


def check_size(size: int, what: str = "it") -> None:
    """Refuse a size over `LARGEST_FILE`.

    Args:
        size: In bytes.
        what: The subject of the message, such as "unpacked, it".
    """
    if size > LARGEST_FILE:
        raise InputError(
            f"{what} takes {size >> 20:,} MB, and the limit is {LARGEST_FILE >> 20} MB; is it the right file?"
        )


def check_file(path: Path) -> None:
    """Refuse a file that is missing, empty or too large.

    Args:
        path: The file, which is not opened.
    """
    if not path.is_file():
        raise InputError("there is no such file; check the path")
    if not (size := path.stat().st_size):
        raise InputError("it is empty; copy it again")
    check_size(size)


def read_text(path: Path) -> str:
    """A file's text, without any byte order mark.

    Args:
        path: A UTF-8 file within the size limit.
    """
    check_file(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError('it is not UTF-8 text; save it again as "CSV UTF-8"') from None
