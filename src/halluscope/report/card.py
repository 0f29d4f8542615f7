"""What a checkpoint is and how it scored, as plain values, as lines and as a model card."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import yaml

from halluscope.evaluation.metrics import Metrics
from halluscope.evaluation.summary import AT_THRESHOLD
from halluscope.features.names import is_per_token, unit_of
from halluscope.migrations.metrics import steering_of_arms, upgrade_metrics
from halluscope.probes.heads.custom import HEAD
from halluscope.probes.probe import Probe
from halluscope.report import categories, guard, tables
from halluscope.report.tables import Json, Table, literal, markdown
from halluscope.report.verdict import Report

JUDGED = ("auroc", "advantage", "baselines", "best_baseline", "counts", "conclusion", "verdict")
KEPT_SCORES = (
    *JUDGED,
    *tables.METRIC_TITLES,
    *("threshold", "rows", "splits", "caveats", "wrong_share", "by_category", "spans", "sentences"),
)
BY_CATEGORY = ("by_category", "spans")
KEPT_OF_ARMS = (
    *("n", "paths", "baseline_outcomes", "treated_outcomes", *guard.RATIO_TITLES),
    *("wrong_reduction_by_chance", "wrong_reduction_over_chance"),
)
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def stored_scores(metrics: Mapping[str, Any], of_guard: bool, data: str | None) -> dict[str, Any]:
    """Return the part of a result that a checkpoint carries: its own test, and no row's text.

    `data` names a public data set. Without one, the categories are numbered instead of named.
    """
    scores = _only(metrics, KEPT_SCORES) | ({} if of_guard else metrics.get("probe_alone", {}))
    if folded := metrics.get("cross_validated"):
        # The folds decide the verdict. Their other figures describe other probes than this one.
        within = folded.get("by_category", {}).get("average") or {}
        scores["cross_validated"] = _only(folded, ("folds", *JUDGED)) | {
            "by_category": {"average": _only(within, ("conclusion", "verdict"))}
        }
    if of_guard and (steering := metrics.get("steering")):
        scores["arms"] = {name: _only(arm, KEPT_OF_ARMS) for name, arm in steering["arms"].items()}
        scores["steering"] = _only(steering, ("steering_alone", "steering_minus", "tried"))
    if of_guard and "actions" in metrics:
        # A note may quote a failure, and so name an endpoint.
        scores["actions"] = _only(metrics["actions"], ("n", "price", "never", "policy", "tried"))
    if data:
        return scores | {"data": data}
    names: dict[str, str] = {}
    return scores | {key: _numbered(scores[key], names) for key in BY_CATEGORY if key in scores}


def _numbered(result: Json, names: dict[str, str]) -> dict[str, Any]:
    """Replace the categories of a result by their `names`, which gains any that are new."""
    for category in result["categories"]:
        names.setdefault(category, f"category {len(names) + 1}")
    return {
        **result,
        "categories": {
            names[category]: figures for category, figures in result["categories"].items()
        },
        "averaged": [names[category] for category in result["averaged"]],
    }


def result_of(about: Json) -> Metrics | None:
    """Return a checkpoint's scores in the shape of metrics.json, for verdicts and tables."""
    if not (scores := about["scores"]):
        return None
    result = {**scores, "promise": about["promise"]}
    if arms := scores.get("arms"):
        policy = about["policy"]
        steering = scores.get("steering") or steering_of_arms(arms, policy)
        result["steering"] = {"arms": arms, "policy": policy, **steering}
    elif about["policy"] and "actions" not in scores:
        result["carried"] = {"policy": about["policy"]}
    if not guard.has_own_threshold(upgraded := upgrade_metrics(result)):
        upgraded = {key: upgraded[key] for key in upgraded if key not in AT_THRESHOLD}
        upgraded["threshold"] = None
    return upgraded


def _only(stored: Json, keys: Sequence[str]) -> dict[str, Any]:
    return {key: stored[key] for key in keys if key in stored}


def describe(probe: Probe) -> dict[str, Any]:
    origin, made = probe.origin, probe.origin.provenance
    return {
        "kind": "guard" if probe.policy else "probe",
        "model": made and made.model.name,
        "revision": made and made.revision,
        "precision": made and made.model.precision,
        "prompt": made and asdict(made.prompt),
        "generation": made and asdict(made.generation),
        "feature": probe.feature,
        "features": probe.features,
        "prompt_only": probe.prompt_only,
        "hidden_widths": list(probe.bank.head.shape.widths),
        "custom": probe.parts.to_list([probe.feature]),
        "calibrated": probe.hparams["calibrate"],
        "threshold": probe.threshold,
        "labeller": origin.labeller,
        "val_auroc": float(probe.bank.val_auroc.max()),
        "policy": probe.policy and probe.policy.describe(),
        "promise": origin.promise,
        "scores": origin.scores,
    }


def card_facts(about: Json) -> dict[str, str | None]:
    prompt, decoding, scores = about["prompt"] or {}, about["generation"], about["scores"]
    reads = "the prompt alone" if about["prompt_only"] else "the answer"
    if (unit := unit_of(about["feature"])) != "row":
        reads = f"each {unit} of the answer"
    widths = ", ".join(map(str, about["hidden_widths"]))
    head = f"hidden widths {widths}" if widths else "linear"
    head = "custom" if any(part["kind"] == HEAD for part in about["custom"]) else head
    facts = {
        "Kind": f"A {about['kind']} that reads {reads}",
        "Model": about["model"] and f"{about['model']} in {about['precision']}",
        "Revision": about["revision"],
        "System prompt": prompt.get("system") and repr(prompt["system"]),
        "Template": prompt.get("template")
        and f"Each question is reworded as {prompt['template']!r}",
        "Decoding": decoding and ", ".join(f"{key} {value}" for key, value in decoding.items()),
        "Feature": about["feature"],
        "Head": head + (", calibrated" if about["calibrated"] else ", not calibrated"),
        "Needs": ", ".join(f"the {part['kind']} {part['class_path']}" for part in about["custom"]),
        "Threshold": f"{about['threshold']:.3f}",
        "Policy": about["policy"] and guard.policy_text(about["policy"]),
        "Data": scores and scores.get("data"),
        "Labeller": about["labeller"] and f"{about['labeller']}, for any rows without a label",
        **(tables.row_facts(scores) if scores else {}),
    }
    return {name: text for name, text in facts.items() if text}


def card_verdicts(about: Json) -> dict[str, list[str]]:
    if result := result_of(about):
        return Report.of(result).sentences()
    promise = [about["promise"]["statement"]] if about["promise"] else []
    return {"It has not been tested.": ["Run `halluscope test` on its run.", *promise]}


def card_tables(about: Json) -> list[Table]:
    if not (result := result_of(about)):
        return []
    unfolded = result.copy()
    unfolded.pop("cross_validated", None)
    shown = [*Report.of(result).tables, tables.metric_table(unfolded)]
    # An F1 depends on the threshold.
    shown += categories.category_tables(unfolded, with_f1=result["threshold"] is not None)
    return tables.filled(*shown)


def model_card(about: Json, source: str) -> str:
    """Return a README.md for the hub. `source` is what `halluscope.load` is to be given."""
    header = {"library_name": "halluscope", "tags": ["hallucination-detection", about["kind"]]}
    if _HUB_ID.fullmatch(about["model"] or ""):
        header |= {"base_model": about["model"], "base_model_relation": "adapter"}
    quoted = json.dumps(source, ensure_ascii=False)
    use = f"reply = halluscope.load({quoted}).ask(question)"
    limits = "It works with this model alone, and its risks"
    if is_per_token(about["feature"]):
        use = (
            'row = {"question": question, "context": passages, "response": answer}\n'
            f"(score,) = halluscope.load({quoted}).score([row])"
        )
        limits = "This model reads the answer, whoever wrote it. The risks"
    if not about["model"]:
        use = f"risks = halluscope.Probe.load({quoted}).risk(features)"
        limits = "It reads features that were computed elsewhere, and its risks"
    parts = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        f"# A halluscope {about['kind']}",
        "It tells from a language model's hidden states how likely an answer is to be wrong.",
        f"```python\nimport halluscope\n\n{use}\n```",
        "## Verdict",
        *(
            "\n".join([f"**{heading}**\n", *(f"- {literal(text)}" for text in sentences)])
            for heading, sentences in card_verdicts(about).items()
        ),
        "## What it is",
        markdown(["", ""], [[name, str(text)] for name, text in card_facts(about).items()]),
    ]
    for table in card_tables(about):
        parts += [f"## {table.title}", markdown(table.header, table.rows)]
        parts += map(literal, table.footnotes)
    parts += [
        "## Limits",
        f"{limits} hold for questions like those that it was trained on. On others they are not "
        "probabilities, and may rank answers no better than chance. A low risk is no proof.",
    ]
    return "\n\n".join(parts) + "\n"
