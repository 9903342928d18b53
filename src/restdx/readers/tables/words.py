"""The usual words for controls, patients, the sexes, and yes and no."""

from restdx.cohort.roles import plain_name

# A column that starts so holds each person's file in one atlas.
PATH_COLUMNS = ("series_", "matrix_")


def words(text: str) -> tuple[str, ...]:
    """A list of words that is easier to read than its literal."""
    return tuple(text.split())


CONTROL_WORDS = frozenset(
    words(
        "control controls ctrl ctl con cn nc hc hcs ncs td tdc tc healthy normal typical never_depressed not_depressed "
        "non_depressed nondepressed typically_developing neurotypical unaffected no false kontrolle gesund controle "
        "contrôle témoin 对照 对照组 健康 健康组 健康对照 健康对照组 正常 正常组 正常对照 正常对照组 否"
    )
)
# Beside healthy controls these are patients, so they are the controls only of two groups.
CONTROL_ARMS = frozenset(
    words("placebo pbo sham waitlist wait_list tau non_responder nonresponder non_remitter nonremitter 安慰剂")
)
PATIENT_WORDS = frozenset(
    words(
        "mdd depr dep depressed depression major_depression major_depressive_disorder patient patients case 患者 "
        "患者组 病人 抑郁 抑郁症 抑郁组"
    )
)
FILLERS = frozenset(words("a is group subject subjects participant participants volunteer volunteers matched sex"))
SEXES: dict[str, str | None] = {
    **dict.fromkeys(words("m male males man men boy männlich homme masculin masculino hombre 男 男性"), "M"),
    **dict.fromkeys(words("f w female females woman women girl weiblich femme féminin femenino mujer 女 女性"), "F"),
    **dict.fromkeys(words("unknown 未知"), None),
}
YES_NO = dict.fromkeys(words("1 yes y true 是"), "yes") | dict.fromkeys(words("-1 0 no n false 否"), "no")


def gist(text: str) -> str:
    """A value or heading without the words that add nothing: "Male participant" as `male`."""
    return "_".join(word for word in plain_name(text).split("_") if word not in FILLERS)


def is_control(text: str) -> bool:
    """Whether a diagnosis names the controls: "HC" and "healthy control group" do, "psychiatric control" does not."""
    return gist(text) in CONTROL_WORDS or set(gist(text).split("_")) <= CONTROL_WORDS - {"no", "false"}
