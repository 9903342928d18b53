"""Regions' names as a reader knows them: `Cingulum_Mid_L` is the left middle cingulate gyrus."""

import re

from restdx.words import capitalised

SIDES = {"L": "left", "R": "right", "LH": "left", "RH": "right"}
AAL = {
    "Precentral": "precentral gyrus",
    "Frontal_Sup": "superior frontal gyrus",
    "Frontal_Sup_Orb": "superior frontal gyrus, orbital part",
    "Frontal_Mid": "middle frontal gyrus",
    "Frontal_Mid_Orb": "middle frontal gyrus, orbital part",
    "Frontal_Inf_Oper": "inferior frontal gyrus, opercular part",
    "Frontal_Inf_Tri": "inferior frontal gyrus, triangular part",
    "Frontal_Inf_Orb": "inferior frontal gyrus, orbital part",
    "Rolandic_Oper": "Rolandic operculum",
    "Supp_Motor_Area": "supplementary motor area",
    "Olfactory": "olfactory cortex",
    "Frontal_Sup_Medial": "medial superior frontal gyrus",
    "Frontal_Med_Orb": "medial orbitofrontal cortex",
    "Rectus": "gyrus rectus",
    "Cingulum_Ant": "anterior cingulate gyrus",
    "Cingulum_Mid": "middle cingulate gyrus",
    "Cingulum_Post": "posterior cingulate gyrus",
    "ParaHippocampal": "parahippocampal gyrus",
    "Calcarine": "calcarine cortex",
    "Lingual": "lingual gyrus",
    "Occipital_Sup": "superior occipital gyrus",
    "Occipital_Mid": "middle occipital gyrus",
    "Occipital_Inf": "inferior occipital gyrus",
    "Fusiform": "fusiform gyrus",
    "Postcentral": "postcentral gyrus",
    "Parietal_Sup": "superior parietal lobule",
    "Parietal_Inf": "inferior parietal lobule",
    "SupraMarginal": "supramarginal gyrus",
    "Angular": "angular gyrus",
    "Heschl": "Heschl's gyrus",
    "Temporal_Sup": "superior temporal gyrus",
    "Temporal_Pole_Sup": "superior temporal pole",
    "Temporal_Mid": "middle temporal gyrus",
    "Temporal_Pole_Mid": "middle temporal pole",
    "Temporal_Inf": "inferior temporal gyrus",
}
PARTS = re.compile(
    r"(?:(?P<number>\d{3}) )?(?:\d+Networks_(?P<first>[LR]H)_)?(?P<stem>.+?)(?:[_ ](?P<side>[LR]))?", re.DOTALL
)


def region_in_words(name: str) -> str:
    """A name of no known form stays as it is."""
    parts = PARTS.fullmatch(name)
    if not parts or not (parts["number"] or parts["first"] or parts["side"] or name.startswith("Vermis_")):
        return name
    stem = AAL.get(parts["stem"]) or _plain(parts["stem"])
    text = " ".join(filter(None, (SIDES.get(parts["side"] or parts["first"]), stem)))
    return (capitalised(text) if text != stem or stem.islower() else text) + (
        f" (no. {int(parts['number'])})" if parts["number"] else ""
    )


def region_in_a_sentence(name: str) -> str:
    """The same, with no capital for its side."""
    return re.sub(r"^(Left|Right) ", lambda side: side[0].lower(), region_in_words(name))


def _plain(stem: str) -> str:
    text = re.sub(r"(?<=\d)_(?=\d)", "–", stem).replace("_", " ").replace("Cerebelum", "cerebellum")
    text = text.replace("Heschls", "Heschl's")
    # Abbreviations such as dFC and SomMot keep their capitals.
    return re.sub(r"\b(?!Heschl)[A-Z][a-z]{2,}\b", lambda word: word[0].lower(), text)
