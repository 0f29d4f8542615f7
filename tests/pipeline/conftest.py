from collections import Counter

import pytest

from halluscope.features.extractor import Extractor
from halluscope.labels.match import MatchLabeller
from halluscope.probes.probe import Probe
from tests.runs import (
    SMALL_BATCHES,
    judged_rows,
    open_rows,
    run,
    write_lines,
)


@pytest.fixture(scope="module", autouse=True)
def undrawn_plots():
    """Drawing the report's plots is a third of a small run's time. The report's tests draw them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("halluscope.report.page.inline_svg", lambda _figure, name: name)
        yield


@pytest.fixture
def work(monkeypatch):
    """Counts the rows that each stage handles, and the probes trained."""
    counts = Counter()

    def count_rows(owner, name, size):
        original = getattr(owner, name)

        def counted(*args, **kwargs):
            for result in original(*args, **kwargs):
                counts[name] += size(result)
                yield result

        monkeypatch.setattr(owner, name, lambda *a, **k: list(counted(*a, **k)))

    count_rows(Extractor, "generate", lambda finished: len(finished.rows))
    count_rows(Extractor, "read", lambda finished: len(finished.rows))
    count_rows(MatchLabeller, "measure", lambda _: 1)
    monkeypatch.setattr(Probe, "on_train_start", lambda _: counts.update(["fit"]))
    return counts


@pytest.fixture(scope="package")
def uninterrupted(tmp_path_factory, tiny_folder):
    folder = tmp_path_factory.mktemp("uninterrupted")
    data = write_lines(folder / "rows.jsonl", open_rows(40) + judged_rows(40))
    return data, run(data, tiny_folder, folder / "run", *SMALL_BATCHES)
