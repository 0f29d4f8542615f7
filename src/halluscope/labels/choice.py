"""From the `labels` settings to a labeller."""

from halluscope.custom import Custom
from halluscope.labels.cascade import CascadeLabeller
from halluscope.labels.custom import CustomLabeller
from halluscope.labels.entailment import EntailmentLabeller
from halluscope.labels.judge import JudgeLabeller
from halluscope.labels.labeller import Labeller
from halluscope.labels.match import MatchLabeller
from halluscope.labels.settings import LabelSettings
from halluscope.labels.similarity import SimilarityLabeller
from halluscope.labels.support import SupportLabeller


def make_labeller(settings: LabelSettings, device: str = "auto") -> Labeller:
    """Make a labeller. It loads its model, on `device`, when it first needs it."""

    match settings.labeller:
        case Custom() as part:
            return CustomLabeller(part)
        case "similarity":
            return SimilarityLabeller(settings.similarity, device)
        case "entailment":
            return EntailmentLabeller(settings.entailment, device)
        case "support":
            return SupportLabeller(settings.entailment, device)
        case "judge":
            return JudgeLabeller(settings.judge, device)
        case "auto" if settings.judge.model or settings.judge.url:
            return CascadeLabeller(JudgeLabeller(settings.judge, device))
        case "auto":
            return CascadeLabeller(EntailmentLabeller(settings.entailment, device))
    return MatchLabeller()
