"""The plots of an evaluation: ROC curves, and the features' importance."""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from mandiscan.cohorts.evaluation import Evaluation, HeldOut

# Okabe and Ito's colours, each with its own dashes, so that the curves differ in grey too.
_STYLES = [("#0072b2", "-"), ("#d55e00", "--"), ("#009e73", "-."), ("#cc79a7", ":")]


def write_plots(evaluation: Evaluation, held_out: HeldOut, folder: Path) -> list[Path]:
    plots = {
        folder / "roc.png": _roc(evaluation, held_out),
        folder / "importance.png": _importance(evaluation),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for path, figure in plots.items():
        figure.axes[0].spines[["top", "right"]].set_visible(False)
        figure.savefig(path, dpi=130)
    return list(plots)


def _roc(evaluation: Evaluation, held_out: HeldOut) -> Figure:
    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.8", linewidth=1)
    for (name, found), (colour, dashes) in zip(evaluation.models.items(), _STYLES, strict=False):
        false_alarms, sensitivity, _ = roc_curve(held_out.positive, held_out.scores[name])
        low, high = found.intervals["auc"]
        label = f"{name}: AUC {found.auc:.3f} ({low:.3f} to {high:.3f})"
        axes.plot(false_alarms, sensitivity, color=colour, linestyle=dashes, label=label)
        axes.plot(found.fp / (found.fp + found.tn), found.tp / (found.tp + found.fn), "o", color=colour)
    axes.set(
        title=f"{evaluation.patients} patients, {evaluation.folds} folds split by patient",
        xlabel="1 - specificity",
        ylabel="Sensitivity",
        aspect="equal",
    )
    axes.legend(loc="lower right", title="Dots: at the threshold", frameon=False, alignment="left")
    return figure


def _importance(evaluation: Evaluation) -> Figure:
    scores = evaluation.importance
    figure = Figure(figsize=(6, 1.2 + 0.3 * len(scores)), layout="constrained")
    axes = figure.subplots()
    axes.barh([name.replace("_", " ") for name in scores], list(scores.values()), color=_STYLES[0][0])
    axes.invert_yaxis()
    axes.set(title="Importance of each feature", xlabel="-ln p of an ANOVA between the two classes")
    return figure
