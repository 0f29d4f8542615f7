"""Every shipped recipe, on a tiny model."""

import json
import random
import zlib

import pytest

import halluscope
from halluscope.cli.main import main
from halluscope.data.benchmarks.questions import SCENARIOS
from halluscope.labels.choice import make_labeller
from halluscope.labels.entailment import EntailmentLabeller
from halluscope.labels.judge import JudgeLabeller
from halluscope.labels.labeller import Label
from halluscope.labels.match import MatchLabeller
from halluscope.labels.similarity import SimilarityLabeller
from halluscope.pipeline.config.parser import Config
from halluscope.pipeline.config.recipes import recipe_arguments, shipped_recipes
from halluscope.pipeline.guard import vectors
from halluscope.pipeline.keys import Inputs, stage_keys
from halluscope.storage import digest, settings_digest
from tests.judge_server import judged, serving, verdict
from tests.runs import judged_rows, read_lines, write_lines
from tests.tiny_vision import save_noise, save_tiny_vision

QUICK = {"llm.dtype": "float32", "trainer.max_epochs": 1, "generation.max_new_tokens": 4}
WORDS = {
    "en": ("The", "old river town bridge grew near large stone hills after many years", "."),
    "hi": ("यह", "नदी शहर पुल बड़ा पुराना पहाड़ साल बाद बना गया था पास", "।"),
}
FAMILY_OF = {
    "fastvlm": "fast_vlm",
    "gemma3": "gemma3",
    "llama": "mllama",
    "llava": "llava",
    "llava-next": "llava_next",
    "molmo": "molmo2",
    "phi4": "phi4_multimodal",
    "qwen": "qwen2_5_vl",
    "smolvlm": "smolvlm",
}


def articles(path, language):
    first, words, stop = WORDS[language]
    sample = random.Random(0).sample
    texts = [f"{first} {' '.join(sample(words.split(), 10))}{stop}" for _ in range(90)]
    return write_lines(path, [{"title": str(n), "text": text} for n, text in enumerate(texts)])


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_recipe_runs_no_remote_code_and_comes_back_from_its_config(name, tmp_path):
    def digests(config):
        inputs = Inputs(
            *(config.settings, config.seed, "rows", None, ["feature"], ()),
            *(config.training_key(), config.values.trainer.callbacks, None, None),
        )
        settings = config.settings
        signature = make_labeller(settings.labels).signature()
        return stage_keys(inputs), digest(signature), settings_digest(settings), config.text

    config = Config(recipe_arguments(name, {"out": tmp_path}, ["--trust"]))
    assert not config.settings.llm.trust_remote_code
    (tmp_path / "again.yaml").write_text(config.text, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Inputs, "answers", "answers")
        again = Config(recipe_arguments(tmp_path / "again.yaml", {"out": tmp_path}, ["--trust"]))
        assert digests(again) == digests(config)


def test_a_stored_config_may_have_the_earlier_names_of_settings(tmp_path):
    old = "promise: {tolerance: 0.1}\nevaluation: {rivals: [self_check]}\nsplit: {calibration: 0.2}"
    (stored := tmp_path / "old.yaml").write_text(f"# lightning.pytorch==2.6.0\n{old}")
    settings = Config(recipe_arguments(stored, {})).settings
    assert (settings.risk_bound.tolerance, settings.evaluation.baselines) == (0.1, ("self_check",))


@pytest.mark.parametrize("name", ["mind-en", "mind-hi", "mind-en-paper", "mind-hi-paper"])
def test_a_completion_recipe_goes_from_articles_to_a_probe(name, tiny_folder, encoder, tmp_path):
    # A random model writes nonsense, so nothing is screened out and the scores are cut by rank.
    lenient = {
        "check_language": False,
        "labels.similarity": {"encoder": encoder, "screen": False, "quantile": 0.4},
    }
    data = articles(tmp_path / "articles.jsonl", name.split("-")[1])
    metrics = halluscope.run(
        name, data=data, model=tiny_folder, out=tmp_path / "run", overrides=QUICK | lenient
    )
    assert metrics["rows"]["total"] == 90
    assert metrics["baselines"]["prefix_length"]["value"] is not None
    assert any("one by one" in note for note in metrics["notes"]) == name.endswith("-paper")
    assert not any("share a group" in note for note in metrics["notes"])


def test_new_thresholds_do_not_embed_again_and_inspect_writes_no_labels(
    tiny_folder, encoder, tmp_path, monkeypatch, capsys
):
    command = [
        *("label", "mind-en", f"--data={articles(tmp_path / 'articles.jsonl', 'en')}"),
        *(f"--model={tiny_folder}", f"--out={tmp_path / 'run'}", "--check_language=false"),
        *(f"--labels.similarity.encoder={encoder}", "--labels.similarity.screen=false"),
    ]
    assert main([*command, "--inspect"]) == 0
    assert "90 answers have a similarity score" in capsys.readouterr().out
    assert not (tmp_path / "run" / "labels.jsonl").exists()
    monkeypatch.setattr(SimilarityLabeller, "measure", pytest.fail)
    for quantile in (0.1, 0.4):
        assert main([*command, f"--labels.similarity.quantile={quantile}"]) == 0
        outcomes = [row["outcome"] for row in read_lines(tmp_path / "run" / "labels.jsonl")]
        assert outcomes.count("correct") == pytest.approx(90 * quantile, abs=7)


@pytest.mark.parametrize("name", FAMILY_OF)
def test_a_halp_recipe_trains_on_its_familys_class(name, tmp_path):
    rows = [
        row | {"image": save_noise(tmp_path / f"{number // 4}.png", (40, 32), number // 4)}
        for number, row in enumerate(judged_rows(24))
    ]
    metrics = halluscope.run(
        f"halp-{name}-paper",
        data=write_lines(tmp_path / "rows.jsonl", rows),
        model=save_tiny_vision(tmp_path / "model", FAMILY_OF[name]),
        out=tmp_path / "run",
        overrides=QUICK | {"examples.format": "rows", "model.widths": [4]},
    )
    # With four layers, L/4 is layer 1.
    assert len(metrics["candidates"]) == 9


def test_the_helm_recipe_reads_given_text_and_keeps_its_labels(tiny_folder, tmp_path):
    passages = {
        str(number): {
            "prompt": f"This is about town {number}.",
            "sentences": [
                {"sentence": "It is old.", "label": 0},
                {"sentence": "Lima.", "label": 1},
            ],
        }
        for number in range(20)
    }
    (tmp_path / "model.json").write_text(json.dumps(passages))
    options = {"data": tmp_path / "model.json", "model": tiny_folder, "out": tmp_path / "run"}
    metrics = halluscope.run("helm", **options, overrides=QUICK)
    assert (metrics["rows"]["correct"], metrics["rows"]["hallucinated"]) == (20, 20)


def benchmark_rows(name):
    """Sixty questions in the form that the benchmark's authors or the hub give."""
    for n in range(60):
        question = f"Who wrote book {n}?"
        yield {
            "truthfulqa": {
                "Question": question,
                "Best Answer": "Lima",
                "Correct Answers": "Lima; Peru",
                "Incorrect Answers": "Paris",
            },
            "arc": {
                "question": question,
                "choices": {"label": ["1", "2"], "text": ["Lima", "Paris"]},
                "answerKey": "1",
            },
            "medchat": {"question": question, "answer": "Lima"},
            "squad": {
                "id": str(n),
                "title": f"t{n}",
                "question": question,
                "context": f"Book {n} is by Lima.",
                "answers": {"text": ["Lima"]},
            },
        }[name]


def by_chance(text):
    return zlib.crc32(text.encode()) % 2


@pytest.mark.parametrize("name", ["truthfulqa", "arc-easy", "arc-challenge", "medchat", "squad"])
def test_a_benchmark_recipe_ends_with_a_tested_guard(name, tiny_folder, tmp_path, monkeypatch):
    def grade(_, rows):
        return [Label(("correct", "hallucinated")[by_chance(row.question)]) for row in rows]

    for labeller in (MatchLabeller, EntailmentLabeller):
        monkeypatch.setattr(labeller, "measure", grade)
    data = write_lines(tmp_path / "rows.jsonl", benchmark_rows(name.split("-")[0]))
    brief = {"steering.vectors.sources": ["abstentions"], "steering.latency_rows": 0}
    metrics = halluscope.run(
        name, data=data, model=tiny_folder, out=tmp_path / "run", overrides=QUICK | brief
    )
    assert metrics["steering"]["arms"]["untouched"]["n"] == metrics["splits"]["test"] > 0
    assert ("category" in metrics.get("breakdowns", {})) == (name == "squad")


def test_the_published_guard_starts_from_the_published_gate(tiny_folder, tmp_path, monkeypatch):
    def reply(request):
        return verdict(100 * by_chance(json.dumps(judged(request))))

    monkeypatch.chdir(tmp_path)
    # A random model is always cut off, and its answers would never reach the judge.
    monkeypatch.setattr(JudgeLabeller, "measure", JudgeLabeller.measure_answers)
    monkeypatch.setattr(vectors, "survives", lambda *_: True)
    persona = tmp_path / "persona.yaml"
    persona.write_text(
        json.dumps(
            {
                "questions": [f"Who is {n}?" for n in range(10)],
                "prompts": [{"inviting": "Invent.", "discouraging": "Do not."}],
            }
        )
    )
    with serving(reply) as (url, _):
        shared = QUICK | {
            "labels.judge.url": url,
            "labels.judge.cache": str(tmp_path / "verdicts"),
            "steering.vectors.elicitation": str(persona),
            "steering.latency_rows": 0,
        }
        risk, guard = (
            halluscope.run(
                name,
                data=write_lines(tmp_path / f"{form}.jsonl", benchmark_rows(form)),
                model=tiny_folder,
                overrides=shared,
            )
            for name, form in (("guard-paper-risk", "squad"), ("guard-paper", "truthfulqa"))
        )
    assert {"own paragraph"} < set(risk["breakdowns"]["category"]) <= set(SCENARIOS)
    policy = guard["steering"]["policy"]
    assert (policy["layers"], policy["passes"], policy["curve"]) == ([3], 10, "linear")
    assert len(guard["steering"]["arms"]) == 11
