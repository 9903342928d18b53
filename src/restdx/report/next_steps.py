"""What to do next, for each kind of page and each finding."""

OVERLAP = "Select participants in whom the groups overlap (--where or --keep). restdx inspect shows how they differ."
REPLICATE = "Test these effects in independent data before you rely on any one of them."
MORE_PEOPLE = "This does not show that there is no effect. A larger sample, or pooled studies, may find one."
NEXT_STEPS = {
    "evaluate": {
        "supported": "Train a model (restdx train), and test it on an independent cohort (restdx validate).",
        "not-shown": "Report this as inconclusive. To see whether more participants would help, add --sizes.",
        "confounded": OVERLAP,
    },
    "compare": {"supported": REPLICATE, "not-shown": MORE_PEOPLE, "confounded": OVERLAP},
    "validate": {
        "supported": "Validate it at further sites. Before using it at this one, adapt it (restdx adapt).",
        "not-shown": "Do not use the model at this site. A larger validation sample would give a firmer answer.",
        "confounded": OVERLAP,
    },
}


def next_step(command: str, look: str) -> str:
    """`look` is a conclusion's."""
    if look == "unchecked":
        return "Add the missing confounds to the table of participants, and repeat the analysis."
    return NEXT_STEPS[command][look.replace(" ", "-")]
