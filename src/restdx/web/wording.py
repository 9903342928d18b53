"""The readers' advice names command-line options. Here it is put in the terms of the form."""

import re

IN_THE_FORM = {
    r"Add a tr column in seconds, or give --tr": "Enter the TR",
    r"give that in seconds, with --tr|give --tr": "enter the TR in seconds",
    r"; put it there, or give --no-confounds": "; add that file",
    r"; give --no-band-pass": "; check the TR",
    r"Add it to the table of people, or for one person give --covariate \S+": "Enter it under Details.",
    r"Read one with --session .*": "Give the files of one session.",
    r"Name one, or a part of its name, with --variant.*": "Give the files of one of them.",
    r"Run `restdx extract` on its images first": "Score images one person at a time",
    r"run `restdx extract` on it first": "score it as one person's",
    r"Give them with --measures FILE": "The web app takes none, so use restdx predict",
    r", or derive them with --add-atlas [\w,]+| To derive \w+ from the atlas that is there, give --add-atlas \w+\.": "",
    r"; check --values": "; give the kind of matrix that the model was trained on",
    r", or give a table of these regions with --regions \S+=FILE|, (or )?(check|give) --rows[^.]*": "",
}


def for_the_form(message: str) -> str:
    """A message whose advice can be followed on the page."""
    for pattern, advice in IN_THE_FORM.items():
        message = re.sub(pattern, advice, message)
    if re.search(r"(?<!\w)--[a-z]", message):
        message += " The options named here are those of restdx predict, on the command line."
    return message


def for_a_batch(message: str) -> str:
    """A batch has no fields for one person's details."""
    advice = r"Under “Further files”, add a table with the columns participant_id and \1."
    return re.sub(r"Add it to the table of people, or for one person give --covariate (\w+)\S+", advice, message)
