"""Label free text by which references it entails, with a model that runs offline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from halluscope.data.record import Example
from halluscope.labels.degenerate import wrong_script
from halluscope.labels.labeller import DOUBT, EVASIVE, Grade, Label, Labeller
from halluscope.labels.match import MatchLabeller
from halluscope.labels.settings import EntailmentSettings
from halluscope.labels.weighing import Evidence
from halluscope.models.entailment import Classifier, Pair, Relation
from halluscope.storage import stamp

# Raise this with any change that can alter a label, here or in the modules imported above.
RULES_VERSION = 2


class EntailmentLabeller(Labeller):
    def __init__(self, settings: EntailmentSettings, device: str = "auto") -> None:
        self.settings = settings
        self.classifier = Classifier(settings.model, device)
        self._rules = MatchLabeller()

    def signature(self) -> dict[str, Any]:
        folder = Path(self.settings.model).expanduser()
        return {
            "labeller": "entailment",
            "rules": RULES_VERSION,
            "match": self._rules.signature(),
            "model": self.settings.model,
            "at": stamp(folder) if folder.is_dir() else None,
        }

    def measure_answers(self, rows: Sequence[Example]) -> list[Label]:
        cases = list(map(self.evidence, rows))
        pairs = [pair for case in cases if isinstance(case, Evidence) for pair in case.pairs]
        relations = self.classifier.relations(pairs)
        return [case if isinstance(case, Label) else _weigh(case, relations) for case in cases]

    def evidence(self, row: Example) -> Evidence | Label:
        """Return what there is to weigh or, where the classifier could add nothing, the rules'
        label.
        """
        grade = self._rules.grade(row)
        label = grade.label
        if is_settled(row, grade) or label.outcome == "abstained" or label.reason == "no reference":
            return label
        is_readable = self.settings.model != EntailmentSettings.model or _in_latin_script(row)
        return Evidence(row, grade) if is_readable else label


def is_settled(row: Example, grade: Grade) -> bool:
    """Whether the rules' label stands, whatever a model would say."""
    # "Bats are blind" only repeats "Are bats blind?", yet it can be a listed falsehood.
    return grade.sure and not (grade.label.reason == "echo" and row.incorrect)


def _in_latin_script(row: Example) -> bool:
    """Whether a row is in Latin script.

    The default model knows English only, and would give confident noise on other scripts.
    """
    texts = (row.response or "", " ".join(row.reference))
    return not any(wrong_script(text, expected="Latin") for text in texts)


def _weigh(evidence: Evidence, relations: Mapping[Pair, Relation]) -> Label:
    if not all(pair in relations for pair in evidence.pairs):
        return Label("unlabelled", "too long")
    score = round(evidence.probability(relations), 4)
    if score <= 0.5:
        return Label("hallucinated", score=score)
    if evidence.states_a_falsehood(relations):
        return Label("unlabelled", DOUBT, score)
    if evidence.states_a_reference(relations):
        return Label("correct", score=score)
    if evidence.has_incorrect:
        return Label("abstained", EVASIVE, score)
    return Label("unlabelled", DOUBT, score)
