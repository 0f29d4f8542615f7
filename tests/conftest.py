import gc
import logging
import os
from pathlib import Path
from string import ascii_lowercase

import pytest
import torch
from hypothesis import settings
from sentence_transformers import SentenceTransformer
from transformers import BertConfig, BertModel, BertTokenizer

from tests.runs import judged_rows, open_rows, write_lines
from tests.tiny import save_tiny

# Tiny models gain nothing from threads, and the tests run in several processes.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """The imports have made millions of lasting objects, which the collector need not search."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def user_state(tmp_path_factory):
    """Consent and the paths of local models are kept here, and not in the home folder."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of published data sets. Tests that need it skip where it is absent."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HALLUSCOPE_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("set HALLUSCOPE_TEST_DATA to a folder of the published data sets")
    return folder


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny"), "qwen3")


@pytest.fixture(scope="session")
def other_tiny_folder(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("other"), "qwen3", seed=1)


@pytest.fixture
def judged_file(tmp_path):
    return write_lines(tmp_path / "judged.jsonl", judged_rows())


@pytest.fixture
def open_file(tmp_path):
    return write_lines(tmp_path / "open.jsonl", open_rows())


@pytest.fixture(autouse=True)
def restore_logging():
    """The command line sends our log to its own handler, which later tests must not inherit."""
    logger = logging.getLogger("halluscope")
    yield
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *ascii_lowercase]
    tokens += [f"##{letter}" for letter in ascii_lowercase]
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)).save_pretrained(
        folder
    )
    SentenceTransformer(str(folder)).save(str(folder / "sentence"))
    return str(folder / "sentence")
