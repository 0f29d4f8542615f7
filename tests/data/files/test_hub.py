import datasets
import pytest
from datasets.exceptions import DatasetNotFoundError

from halluscope.data.files.tables import read_hub, read_table
from halluscope.errors import HalluscopeError

CARD = """---
configs:
- config_name: en
  data_files: [{split: train, path: one.jsonl}, {split: test, path: two.jsonl}]
- config_name: hi
  data_files: [{split: test, path: two.jsonl}]
---
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A folder laid out as a hub repository, which `datasets` loads in the same way."""
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    (tmp_path / "README.md").write_text(CARD)
    for name in ("one", "two"):
        (tmp_path / f"{name}.jsonl").write_text(f'{{"question": "{name}?"}}\n')
    return str(tmp_path)


def test_the_chosen_or_only_split_is_read(repository):
    assert list(read_hub(repository, "en", "train")) == [{"question": "one?"}]
    assert list(read_hub(repository, "hi", None)) == [{"question": "two?"}]


@pytest.mark.usefixtures("repository")
def test_a_bare_csv_file_is_read_although_it_declares_no_features(tmp_path):
    (folder := tmp_path / "bare").mkdir()
    (folder / "train.csv").write_text("Question,Best Answer\nWho?,Ada\n")
    assert list(read_hub(str(folder), None, None)) == [{"Question": "Who?", "Best Answer": "Ada"}]


@pytest.mark.parametrize(
    ("config", "split", "message"),
    [
        (None, None, "several configs. Set --examples.hub_config to one of: en, hi"),
        ("en", None, "several splits. Set --examples.hub_split to one of: train, test"),
        ("en", "dev", "no split 'dev'"),
        ("fr", None, "'fr' not found.*'en', 'hi'"),
    ],
)
def test_a_missing_choice_lists_what_is_offered(repository, config, split, message):
    with pytest.raises(HalluscopeError, match=message):
        list(read_hub(repository, config, split))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (DatasetNotFoundError("Dataset 'a/b' doesn't exist on the Hub"), "no hub data set of"),
        (DatasetNotFoundError("Dataset 'a/b' is a gated dataset on the Hub."), "Accept its terms"),
        (ConnectionError("Couldn't reach 'a/b' on the Hub"), "cannot be reached"),
    ],
)
def test_a_hub_failure_names_its_remedy(monkeypatch, error, message):
    def fail(name):
        raise error

    monkeypatch.setattr(datasets, "get_dataset_config_names", fail)
    with pytest.raises(HalluscopeError, match=message):
        list(read_table("a/b"))
