"""Made-up results of guards, in the shapes that runs store."""

import numpy as np

from halluscope.evaluation.coverage import coverage, risk_coverage
from halluscope.evaluation.paired import advantage, compare_outcomes

NO_VECTOR = {"source": "", "alpha": 0.0, "curve": "constant", "steer_above": 1.0}
VECTOR = NO_VECTOR | {"source": "persona", "alpha": -1.0, "layers": [2], "passes": 5}


def steering(count=200, vector=True, steered=None, random=(), refused=(), tuned_on=100):
    """Even rows are wrong. `steered` and `random` are the rows that each makes the model decline.

    With `steered` None, no row is steered. Otherwise the first half is.
    """
    rows = np.arange(count)
    untouched = np.where(rows % 2, "correct", "hallucinated")
    treated = 0 if steered is None else count // 2
    alone = (VECTOR if vector else NO_VECTOR) | {"refuse_above": 1.0}
    alone |= {"steer_above": 0.5} if treated else {}
    declined = {
        "untouched": ((), 0, 0),
        "steering_alone": (steered or (), treated, 0),
        "policy": ([*(steered or ()), *refused], treated, len(refused)),
        "random_direction": (random, treated, 0),
        "refusing_instead": (range(treated), 0, treated),
    }
    outcomes, arms = {}, {}
    for name, (which, steer, refuse) in declined.items():
        outcomes[name] = np.where(np.isin(rows, list(which)), "abstained", untouched)
        arms[name] = compare_outcomes(untouched, outcomes[name], rows) | {
            "paths": {"pass": count - steer - refuse, "steer": steer, "refuse": refuse},
            "coherence": {"value": 1.0},
            "answers": coverage(outcomes[name]),
        }
    return {
        "policy": alone | ({"refuse_above": 0.9 if treated else 0.5} if refused else {}),
        "steering_alone": alone,
        "tried": [{"rows": tuned_on}] if vector else [],
        "arms": arms,
        "steering_minus": {
            name: advantage(untouched, outcomes["steering_alone"], outcomes[name], rows, 0)
            for name in ("random_direction", "refusing_instead")
        },
        "risk_coverage": {
            name: risk_coverage(1 - rows / count, outcomes[name])
            for name in ("untouched", "steering_alone")
        },
        "notes": [],
    }


def estimate(value, spread=0.03):
    return {"value": value, "low": value - spread, "high": value + spread, "n": 300}


def actions(gain=0.12, rules=("escalate",)):
    def arm(share, cost, gained):
        figures = {"accuracy": estimate(0.5 + gained), "gain": estimate(gained)}
        return {"share": share, "cost": cost, **figures}

    def tried(full, cost):
        powers = {"gate": 0.5, "risk": 0.6, "logprob": 0.7, "random": 1}
        gains = {name: full * 0.36**power for name, power in powers.items()} | {"always": full}
        shares = {name: 1 if name == "always" else 0.36 for name in gains}
        return {
            "failed": 0,
            "arms": {n: arm(shares[n], 1 + cost * shares[n], gains[n]) for n in gains},
            "gate_minus": {n: estimate(gains["gate"] - gains[n]) for n in gains if n != "gate"},
            "curves": {
                name: [
                    {
                        "share": share,
                        "cost": 1 + cost * share,
                        "accuracy": 0.5 + full * share**power,
                    }
                    for share in np.linspace(0, 1, 21).tolist()
                ]
                for name, power in powers.items()
            },
        }

    policy = {"rules": [{"action": name, "above": 0.6} for name in rules], "refuse_above": 1.0}
    vote = {"majority_vote": arm(0.36, 1.7, 0.01) | {"retry_minus": estimate(0.01)}}
    return {
        **{"n": 300, "budget": 0.4, "price": 4.7, "notes": []},
        "never": arm(0, 1, 0),
        "policy": arm(0.36, 2.7, gain) | policy,
        "tried": {"retry": tried(0.03, 2) | vote, "escalate": tried(0.2, 4.7)},
    }
