"""`halluscope benchmark`, and `report` on runs that share their rows."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
import torch
import yaml
from sklearn.metrics import roc_auc_score

import halluscope
from halluscope.cli.main import main
from halluscope.features.extractor import Extractor
from halluscope.features.store import FeatureStore
from halluscope.models.entailment import Classifier
from halluscope.pipeline.benchmark.methods import METHODS
from halluscope.pipeline.llm import opened
from halluscope.probes.data.frames import Rows
from tests.labels.test_entailment import classifier
from tests.runs import judged_rows, read_lines, refusal, run, write_lines
from tests.tiny import DEPTH

HOSTILE = "=a_b & <i>|50%"
SETTINGS = {"llm": {"dtype": "float32"}, "generation.max_new_tokens": 3, "trainer.max_epochs": 2}


def mentions_lima(answers):
    assert "hallucinated" not in answers.rows[0]
    assert len(answers.samples()[0]) == 3
    assert len(answers.states("answer_mean@1+prompt_last@2")) == len(answers.rows)
    return ["Lima" in row["response"] for row in answers.rows]


def one_number(answers):
    return 0.5


def plan(folder, model, **values):
    rows = judged_rows(48)
    flipped = [row | {"hallucinated": 1 - n % 2} for n, row in enumerate(rows)]
    datasets = {
        "plain": str(write_lines(folder / "plain.jsonl", rows)),
        "flipped": {"examples": {"source": str(write_lines(folder / "flipped.jsonl", flipped))}},
    }
    base = {"models": [str(model)], "datasets": datasets, "seeds": [0, 1], "folds": 2, "samples": 3}
    text = yaml.safe_dump(base | {"settings": SETTINGS} | values, sort_keys=False)
    (folder / "plan.yaml").write_text(text)
    return ["benchmark", str(folder / "plan.yaml"), f"--out={folder / 'out'}"]


@pytest.fixture(scope="module")
def done(tmp_path_factory, tiny_folder, encoder):
    folder = tmp_path_factory.mktemp("benchmark")
    nli = classifier(folder / "nli", encoder, ["entailment", "neutral", "contradiction"])
    own = {"class_path": f"{__name__}.mentions_lima", "name": HOSTILE}
    probe = {"name": "prompt", "features": "prompt_last@1", "model": {"head": "linear"}}
    command = plan(
        folder,
        tiny_folder,
        methods=[*METHODS, own, probe],
        transfer=[["plain", "flipped"]],
        settings=SETTINGS | {"labels.entailment.model": str(nli)},
    )
    assert main([*command, "--trust", "true"]) == 0
    return folder / "out", command


def columns(out):
    return json.loads((out / "table.json").read_text())["columns"]


def test_the_table_can_be_computed_from_the_rows_scores(done):
    lines, checked = read_lines(done[0] / "scores.jsonl"), 0
    for place, column in enumerate(columns(done[0])):
        own = lines[48 * place : 48 * (place + 1)]
        labels = [line["hallucinated"] for line in own]
        for name, cell in column["cells"].items():
            if "seeds" in cell or name != "Semantic entropy probe":
                seeds = np.array([line["scores"][name] for line in own]).T
                expected = np.mean([roc_auc_score(labels, seed) for seed in seeds])
                assert cell["auroc"]["value"] == pytest.approx(expected)
                checked += 1
    assert checked >= 3 * 12


def test_probes_are_tested_on_the_other_set_and_seeds_redraw_the_folds(done):
    plain, flipped, across = (column["cells"] for column in columns(done[0]))
    for name in ("halluscope", "Mass-mean"):
        assert plain[name]["auroc"]["value"] > 0.8 < flipped[name]["auroc"]["value"]
        assert across[name]["auroc"]["value"] < 0.2
    assert across["RAUQ"]["auroc"] == flipped["RAUQ"]["auroc"]
    assert len(set(plain["prompt"]["seeds"])) == 2


def test_a_method_pays_for_what_it_asks_for(done):
    tokens = {name: cell["tokens_per_row"] for name, cell in columns(done[0])[0]["cells"].items()}
    assert tokens["Semantic entropy"] > tokens["EigenScore"] == tokens[HOSTILE] > 0
    assert tokens["Perplexity"] == tokens["RAUQ"] == tokens["Semantic entropy probe"] == 0


def test_names_stay_text_in_each_format(done):
    out = done[0]
    with (out / "table.csv").open(newline="", encoding="utf-8") as file:
        own = next(line for line in csv.DictReader(file) if "a_b" in line["method"])
    assert (own["method"], own["auroc"]) == (f"'{HOSTILE}", "1.0")
    assert r"| =a\_b \& \<i\>\|50% | 1.000" in (out / "table.md").read_text("utf-8")
    latex = (out / "table.tex").read_text("utf-8")
    assert r"=a\_b \& \textless{}i\textgreater{}\textbar{}50\% & 1.000" in latex
    assert latex.isascii()
    assert {len(re.findall(" & ", line)) for line in latex.splitlines()} == {0, 3, 5}
    assert (out / "quality.png").read_bytes().startswith(b"\x89PNG")


def test_a_second_call_runs_no_model_and_trains_nothing(done, monkeypatch):
    out, command = done
    before = (out / "scores.jsonl").read_bytes()
    monkeypatch.setattr(Extractor, "run", None)
    monkeypatch.setattr(Classifier, "read", None)
    monkeypatch.setattr("halluscope.pipeline.stages.fit.train", None)
    assert main(command) == 0
    assert (out / "scores.jsonl").read_bytes() == before


def test_a_data_sets_folder_is_an_ordinary_run(done, tmp_path):
    folder = shutil.copytree(next(done[0].glob("runs/*/plain")), tmp_path / "run")
    assert f"answer_last@{DEPTH}" in FeatureStore(folder / "features.h5").widths
    assert main(["run", str(folder), "--split.val=0.3"]) == 0


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"method": ["mind"]}, "`method` is not part of a benchmark"),
        ({"methods": ["minds"]}, "no method 'minds'"),
        ({"methods": ["MIND", "mind"]}, "a different name for each"),
        ({"methods": [{"name": "x", "model": {"rate": 1}}]}, "is not a method"),
        ({"methods": ["os.system"]}, "--trust"),
        ({"settings": {"labels": {"judge": {"url": "http://127.0.0.1:9"}}}}, "--trust"),
        ({"datasets": {"../up": "q.jsonl"}}, "short name"),
        ({"datasets": ["q.jsonl"]}, "datasets"),
        ({"seeds": 3}, "such as [0, 1, 2]"),
        ({"folds": 1}, "at least 2"),
        ({"transfer": ["plain", "flipped"]}, "pairs"),
    ],
)
def test_a_mistake_is_named_before_any_work(values, said, tmp_path, tiny_folder, capsys):
    assert said in refusal(capsys, plan(tmp_path, tiny_folder, **values))
    assert not (tmp_path / "out").exists()


def test_a_method_must_score_each_row(tmp_path, tiny_folder, capsys):
    command = plan(tmp_path, tiny_folder, methods=[f"{__name__}.one_number"])
    assert "each of the 48 rows" in refusal(capsys, [*command, "--trust"])


@pytest.mark.parametrize("is_given", [True, False])
def test_attention_on_the_latest_token_is_that_of_transformers(tiny_folder, is_given):
    llm = halluscope.LLM(tiny_folder, dtype="float32", max_new_tokens=5)
    model, column = opened(llm), "token_attention@2..3"
    rows, extractor = Rows.of(judged_rows(3)).examples, model.extractor()
    written = extractor.generate(rows, [column], model.provenance.generation)
    (lot,) = extractor.read(rows, [column]) if is_given else written
    llm.model.set_attn_implementation("eager")
    for row, ours in zip(lot.rows, lot.columns[column], strict=True):
        tokens = torch.tensor([model.encoder.encode(row).tokens])
        layers = llm.model(tokens, output_attentions=True).attentions[1:3]
        theirs = torch.cat([weights[0].diagonal(0, 1, 2) for weights in layers]).T
        np.testing.assert_allclose(ours, theirs[-len(row.token_ids) :].detach(), atol=1e-5)


def test_runs_on_the_same_rows_are_paired(judged_file, tiny_folder, tmp_path, capsys):
    runs = [
        run(judged_file, tiny_folder, tmp_path / name, f"--features.candidates=[{name}@2]", *more)
        for name, *more in (["answer_mean"], ["prompt_last"], ["answer_last", "--split.test=0.4"])
    ]
    assert main(["report", *map(str, runs), f"--out={tmp_path}"]) == 0
    answer, prompt, other = json.loads((tmp_path / "runs.json").read_text())["runs"].values()
    values = [summary["figures"]["probe"]["auroc"]["value"] for summary in (answer, prompt)]
    assert answer["rival"] == "prompt_last"
    assert answer["difference"]["value"] == pytest.approx(values[0] - values[1])
    assert "rival" not in other
    assert "mean log-probability" in capsys.readouterr().out
