"""The manual's own code, in the real DeepEval and Inspect."""

import json
import subprocess

import pytest

import halluscope
from tests.integrations.pages import blocks
from tests.serve.stored import ANSWER, MODEL, PASSAGE, PROBE, QUESTION

ANSWERS = [ANSWER, PASSAGE]
# What a user would write after each block. It gives each answer's risk, and whether it passed.
IN_DEEPEVAL = """
from deepeval import evaluate
from deepeval.test_case import LLMTestCase

cases = [LLMTestCase(input=QUESTION, actual_output=a, retrieval_context=[PASSAGE]) for a in ANSWERS]
tests = evaluate(cases, [Grounded()]).test_results
results["deepeval"] = {t.actual_output: [1 - t.metrics_data[0].score, t.success] for t in tests}
"""
IN_INSPECT = """
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model

outputs = [ModelOutput.from_content("mockllm", answer) for answer in ANSWERS]
for output in outputs:
    output.usage = ModelUsage()  # Or else the mock downloads a tokenizer to count with.
samples = [Sample(QUESTION, metadata={"context": [PASSAGE]}) for _ in ANSWERS]
model = get_model("mockllm/model", custom_outputs=outputs)
[log] = eval(Task(samples, scorer=grounded()), model=model, display="none")
assert log.status == "success", log.error
scores = {sample.output.completion: sample.scores["grounded"] for sample in log.samples}
results["inspect"] = {a: [s.metadata["risk"], s.value == CORRECT] for a, s in scores.items()}
"""


@pytest.fixture(scope="module")
def risks(environments):
    rows = [{"question": QUESTION, "context": [PASSAGE], "response": a} for a in ANSWERS]
    scores = halluscope.load(PROBE, model=MODEL).score(rows)
    return {answer: score.risk for answer, score in zip(ANSWERS, scores, strict=True)}


@pytest.fixture(scope="module")
def results(environments, variables, risks, tmp_path_factory):
    """Both tools run in one process, since the imports take most of the time."""
    metric, scorer = blocks("python")
    tiny = f"{str(PROBE)!r}, model={str(MODEL)!r}, threshold={sum(risks.values()) / 2}"
    given = f"QUESTION, PASSAGE, ANSWERS, results = {QUESTION, PASSAGE, ANSWERS, {}}"
    saving = "import json; print(json.dumps(results), file=open('results.json', 'w'), flush=True)"
    code = "\n".join([given, metric, IN_DEEPEVAL, scorer, IN_INSPECT, saving])
    folder = tmp_path_factory.mktemp("evaluation")
    (folder / "example.py").write_text(code.replace('load("grounded")', f"load({tiny})"))
    command = [environments / "evaluation/bin/python", "example.py"]
    subprocess.run(command, cwd=folder, env=variables, check=True, timeout=600)
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize("tool", ["deepeval", "inspect"])
def test_the_tool_reports_the_detectors_risks_and_fails_the_flagged_answer(tool, results, risks):
    safer, riskier = sorted(risks, key=risks.get)
    assert results[tool] == {
        safer: [pytest.approx(risks[safer], abs=1e-5), True],
        riskier: [pytest.approx(risks[riskier], abs=1e-5), False],
    }
