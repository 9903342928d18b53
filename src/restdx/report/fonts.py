"""The fonts of a figure. A browser finds its own for an SVG, but a PDF holds only what this machine has."""

import atexit
from contextlib import ExitStack
from functools import cache

from matplotlib.font_manager import FontEntry, findfont, fontManager

from restdx.folders import scratch_folder

USUAL, TRIMMED = "DejaVu Sans", "DejaVu Sans Latin"
CHINESE = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),
    *("Microsoft YaHei", "SimHei", "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),
)
COMMON_LETTERS = [*range(0x20, 0x7F), ord("−")]


@cache
def families() -> list[str]:
    """In order: a letter that one lacks is taken from the next."""
    installed = {font.name for font in fontManager.ttflist}
    return [USUAL, *[name for name in CHINESE if name in installed][:1], "sans-serif"]


@cache
def families_for_pdfs() -> list[str]:
    """The same, after a small copy of the usual font that lasts as long as this process.

    Each PDF embeds its letters by going through a whole font, which took half of a figure's time.
    """
    from fontTools import subset

    lasting = ExitStack()
    atexit.register(lasting.close)
    path = lasting.enter_context(scratch_folder()) / "trimmed.ttf"
    options = subset.Options(glyph_names=True, name_IDs=["*"], notdef_outline=True)
    options.drop_tables += ["FFTM"]  # A time stamp, of which it would warn.
    trimmer = subset.Subsetter(options)
    trimmer.populate(unicodes=COMMON_LETTERS)
    with subset.load_font(str(findfont(USUAL)), options) as font:
        trimmer.subset(font)
        font.save(path)
    fontManager.ttflist.append(FontEntry(str(path), name=TRIMMED))
    return [TRIMMED, *families()]
