"""Each command as a whole process, with its defaults."""

from measuring import heading, restdx_seconds, row


def commands(table, scratch):
    model, out = scratch / "auto.restdx", "--out"
    heading("command", "seconds")
    for label, arguments in {
        "`--help`": ["--help"],
        "`inspect`": ["inspect", table],
        "`evaluate`": ["evaluate", table, out, scratch / "run"],
        "`evaluate --target age`": ["evaluate", table, "--target", "age", out, scratch / "age"],
        "`report`": ["report", scratch / "run"],
        "`train`": ["train", table, out, model],
        "`predict`, everyone": ["predict", model, table, out, scratch / "all.csv"],
        "`explain`, with refits": ["explain", model, table, out, scratch / "why"],
        "`compare`": ["compare", table, out, scratch / "differences"],
    }.items():
        row(label, f"{restdx_seconds(*arguments):.1f}")
