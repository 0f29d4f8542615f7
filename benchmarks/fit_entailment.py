"""Fit the weights in labels/nli/evidence.py, on the even-numbered questions alone.

python benchmarks/fit_entailment.py DATA --pairs pairs.jsonl
"""

from pathlib import Path
from pprint import pprint

import numpy as np
from jsonargparse import ArgumentParser
from labellers import CachedClassifier, nq301, sample, truthfulqa
from sklearn.linear_model import LogisticRegression

from halluscope.labels.entailment import EntailmentLabeller
from halluscope.labels.settings import EntailmentSettings
from halluscope.labels.weighing import Evidence


def fit(labeller, classifier, judged):
    _, rows, accepted = zip(*judged, strict=True)
    cases = zip(map(labeller.evidence, rows), accepted, strict=True)
    cases = [(case, good) for case, good in cases if isinstance(case, Evidence)]
    found = classifier.relations([pair for case, _ in cases for pair in case.pairs])
    features = [case.features(found) for case, _ in cases]
    # Good and bad answers weigh the same among all rows, those that the rules settle included.
    share = np.mean(accepted)
    model = LogisticRegression(class_weight={True: 0.5 / share, False: 0.5 / (1 - share)})
    model.fit([list(row.values()) for row in features], [good for _, good in cases])
    weights = zip(["intercept", *features[0]], [*model.intercept_, *model.coef_[0]], strict=True)
    return {name: round(float(weight), 3) for name, weight in weights}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=str)
    parser.add_argument("--pairs", type=str, required=True, help="a file to cache scores in")
    parser.add_argument("--truthfulqa", type=int, default=600, help="answers from it")
    parser.add_class_arguments(EntailmentSettings, "entailment")
    options = parser.instantiate(parser.parse_args())
    labeller = EntailmentLabeller(options.entailment)
    classifier = CachedClassifier(labeller, Path(options.pairs))
    data = Path(options.data)
    weights = {
        "references": fit(labeller, classifier, sample(nq301(data), 0, None)),
        "incorrect": fit(labeller, classifier, sample(truthfulqa(data), 0, options.truthfulqa)),
    }
    pprint(weights, sort_dicts=False)


if __name__ == "__main__":
    main()
