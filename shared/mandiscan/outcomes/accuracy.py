"""The panoramic verdict against a clinic's DXA results.

Referred patients get a DXA far more often than others, so counting only the examined would flatter the
sensitivity. Each group's rate of osteoporosis is instead applied to the whole group (Begg and Greenes's
correction). That assumes that within a group the examined are like the rest.
"""

from typing import Any

import numpy as np

from mandiscan.cases.summaries import Summaries
from mandiscan.schemas.follow_up import OSTEOPOROSIS_T
from mandiscan.schemas.statistics import Accuracy, Group, Share

MIN_EXAMINED = 10  # in a group; with fewer, one patient moves its rate by more than a tenth
FAR_APART_DAYS = 365
_DRAWS = 20_000  # an interval's ends are then good to about 0.003


def accuracy_of(rows: Summaries) -> Accuracy:
    cases = _one_for_each_patient(rows[~rows["scan"]])
    decided, refers = cases["decided"], cases["refers"]
    referred, unreferred, undecided = (
        _group(cases["t_score"][chosen]) for chosen in (decided & refers, decided & ~refers, ~decided)
    )
    enough = min(referred.examined, unreferred.examined) >= MIN_EXAMINED

    # Each is the observed share, followed by draws from Jeffreys's posterior of it.
    rng = np.random.default_rng(0)

    def shares(count: int, of: int) -> Any:
        return np.append(count / of if of else np.nan, rng.beta(count + 0.5, of - count + 0.5, _DRAWS))

    ppv = shares(referred.osteoporosis, referred.examined)
    npv = shares(unreferred.examined - unreferred.osteoporosis, unreferred.examined)
    rate = shares(referred.patients, referred.patients + unreferred.patients)
    tp, fp, tn, fn = rate * ppv, rate * (1 - ppv), (1 - rate) * npv, (1 - rate) * (1 - npv)
    with np.errstate(invalid="ignore"):  # nobody, or everybody, has osteoporosis
        sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
    far_apart = np.abs(cases["dxa_date"] - cases["day"]) > np.timedelta64(FAR_APART_DAYS, "D")
    return Accuracy(
        referred=referred,
        unreferred=unreferred,
        undecided=undecided,
        enough=enough,
        sensitivity=_share(sensitivity) if enough else None,
        specificity=_share(specificity) if enough else None,
        ppv=_share(ppv),
        npv=_share(npv),
        statement=_statement(referred, unreferred, undecided, int(far_apart.sum())),
    )


def _one_for_each_patient(rows: Summaries) -> Summaries:
    """The case with a T-score; then one with a verdict; then the latest."""
    ranks = (rows["analysis_id"], rows["day"], rows["decided"], ~np.isnan(rows["t_score"]))
    best_first = np.lexsort(ranks)[::-1]
    return rows.take(best_first[np.unique(rows["patient"][best_first], return_index=True)[1]])


def _group(t_scores: Any) -> Group:
    return Group(
        patients=len(t_scores),
        examined=int((~np.isnan(t_scores)).sum()),
        osteoporosis=int((t_scores <= OSTEOPOROSIS_T).sum()),
    )


def _share(shares: Any) -> Share | None:
    if np.isnan(value := shares[0]):
        return None
    low, high = np.quantile(shares[1:], [0.025, 0.975])
    return Share(value=round(value, 3), interval=(round(min(low, value), 3), round(max(high, value), 3)))


def _statement(referred: Group, unreferred: Group, undecided: Group, far_apart: int) -> str:
    if not (referred.examined or unreferred.examined or undecided.examined):
        return "No DXA result has been recorded, so the accuracy is not known."
    sentences = [
        f"A DXA result is known for {referred.examined} of {referred.patients} referred patients, "
        f"and for {unreferred.examined} of {unreferred.patients} who were not referred."
    ]
    if unreferred.examined < MIN_EXAMINED:
        sentences.append(
            "Too few unreferred patients were examined to know how much osteoporosis is missed: "
            f"sensitivity and specificity need at least {MIN_EXAMINED}."
        )
    if referred.examined < MIN_EXAMINED:
        sentences.append(f"Too few referred patients were examined: at least {MIN_EXAMINED} are needed.")
    if min(referred.examined, unreferred.examined) >= MIN_EXAMINED:
        sentences.append(
            "Sensitivity and specificity assume that in each group the examined are like the rest. "
            "If unreferred patients were examined for other risks, the true sensitivity is probably higher."
        )
    if undecided.examined:
        sentences.append(f"Examined patients with no verdict, who are left out: {undecided.examined}.")
    if far_apart:
        sentences.append(f"DXA results from more than a year before or after the radiograph: {far_apart}.")
    return " ".join(sentences)
