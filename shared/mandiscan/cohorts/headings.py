"""Which column a heading means, as people and DXA machines write it."""

import re
from collections.abc import Collection, Sequence
from unicodedata import normalize

_SIDES = {
    "": "",
    "left": "_left",
    "l": "_left",
    "lt": "_left",
    "right": "_right",
    "r": "_right",
    "rt": "_right",
}
_HIP_SITES = {
    "femoral_neck": "femoralneck|femurneck|femneck|hipneck|neck|fn",
    "total_hip": "totalhip|hiptotal|totalfemur|femurtotal|hip|th",
}
# The sites at which the WHO's limits apply. One vertebra, or Ward's triangle, is none of them.
T_COLUMNS = (
    "t_score",
    "t_score_spine",
    *(f"t_score_{site}{side}" for site in _HIP_SITES for side in ("", "_left", "_right")),
)
_T_SCORE = re.compile(r"t(score|value|wert)s?")
_FILLERS = re.compile(r"\b(dxa|dexa|bmd|sd|at|the|of)\b")
_SPINE = re.compile(r"(ap|pa|total)?(lumbar|lumbarspine|spine|lspine|ls|lws)?(total)?(l[12](to)?l?4)?")
_UNITS = ("", "mm", "mm2", "sd", "years", "kg")
_SYNONYMS = {
    "patient_id": "patientno patientnumber patientnr patientidentifier patid mrn medicalrecordnumber "
    "subjectid participantid",
    "issuer": "issuerofpatientid patientissuer",
    "file": "filename filepath imagefile imagefilename imagepath imagename",
    "mask": "maskfile maskpath maskfilename segmentation labelmap",
    "mask_value": "masklabel labelvalue segment segmentnumber",
    "sex": "gender",
    "dxa_date": "dexadate dateofdxa dateofdexa scandate dateofscan examdate examinationdate",
    "birth_date": "dateofbirth dob born",
}
# These may as well hold a row's number, a name or another date. They count only if no heading says more.
_VAGUE = {
    "patient_id": "patient subject participant id",
    "file": "path image radiograph scan",
    "label": "diagnosis class group",
    "dxa_date": "date",
}


def columns_named(headings: Sequence[str], known: Collection[str], *, guess: bool) -> list[str | None]:
    """For each heading, the one of the `known` columns that it means. `guess` admits vague headings."""
    meanings = {_letters(name) + unit: name for name in known for unit in _UNITS}
    names = [meanings.get(_letters(heading)) or _t_column(heading) for heading in headings]
    for others in (_SYNONYMS, _VAGUE) if guess else (_SYNONYMS,):
        missing = {word: name for name in others if name not in names for word in others[name].split()}
        names = [name or missing.get(_letters(text)) for name, text in zip(names, headings, strict=True)]
    return [name if name in known else None for name in names]


def _t_column(heading: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", normalize("NFKC", heading).lower())
    rest, found = _T_SCORE.subn("", _letters(_FILLERS.sub("", words)), count=1)
    if not found:
        return None
    if rest in ("", "lowest", "min", "minimum", "worst"):
        return "t_score"
    if rest != "total" and _SPINE.fullmatch(rest):
        return "t_score_spine"
    for site, spellings in _HIP_SITES.items():
        if (parts := re.fullmatch(f"(.*?)(?:{spellings})(.*)", rest)) and parts[1] + parts[2] in _SIDES:
            return f"t_score_{site}{_SIDES[parts[1] + parts[2]]}"
    return None


def _letters(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", normalize("NFKC", heading).lower())
