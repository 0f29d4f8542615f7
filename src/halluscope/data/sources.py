"""Where a run's examples come from, and which of them it takes."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from halluscope.calls import flag
from halluscope.custom import Custom
from halluscope.data.benchmarks import questions
from halluscope.data.benchmarks.articles import WIKIPEDIA
from halluscope.data.benchmarks.bhram import BHRAM_IL, read_bhram
from halluscope.data.benchmarks.completions import CompletionSettings, read_completions
from halluscope.data.benchmarks.helm import read_helm_passages, read_helm_sentences
from halluscope.data.benchmarks.ragtruth import read_ragtruth
from halluscope.data.columns import check_columns
from halluscope.data.files.headers import PlacedRow
from halluscope.data.files.memory import GivenRows
from halluscope.data.files.tables import read_placed_rows
from halluscope.data.images import check_images
from halluscope.data.record import Example
from halluscope.data.rows import OnBad, check_examples, read_rows
from halluscope.data.vqa.halp_csv import read_halp_csv
from halluscope.data.vqa.halp_h5 import read_halp_h5
from halluscope.data.vqa.kinds import hold_out_mathvista
from halluscope.data.vqa.mix import BENCHMARKS, read_mix
from halluscope.errors import HalluscopeError
from halluscope.storage import digest

# The sources that are no file, and how a report names them.
BUILT_IN = {"facts": "the built-in city questions", "mixture": "the built-in mixture"}


@dataclass(frozen=True)
class ExampleSettings:
    """The questions to ask."""

    source: str | None = None
    """A file of rows or traces, a folder, `-` for stdin, a hub data set, `facts` or `mixture`."""
    format: str = "rows"
    """How to read the source. `rows` is a table of questions, or another tool's log."""
    limit: int | None = None
    """Take a seeded sample of this many rows."""
    columns: dict[str, str] = field(default_factory=dict)
    """Your column or dotted path for each field, as in `--examples.columns.question Prompt`."""
    hub_config: str | None = None
    """The configuration of a hub data set that has several."""
    hub_split: str | None = None
    """The split of a hub data set that has several."""
    language: str | None = None
    """The language of rows that name none, such as `hi`."""
    completions: CompletionSettings = field(default_factory=CompletionSettings)
    """How the `completions` format cuts sentences."""
    cities_per_country: int = 10
    """The most questions that `facts` asks about one country."""
    images: str | None = None
    """The folder of a benchmark's images, if they are not beside its questions."""
    skip_bad_images: bool = False
    """Go on without the rows whose image is missing or broken."""
    train_on_mathvista: bool = False
    """MathVista's terms forbid training, so its rows are for testing only unless this is set."""
    requests: str | None = None
    """The input file of an OpenAI batch, whose output is the source."""
    public: str | None = None
    """Public question sets to add to `general` or `mixture`: `hub`, or a folder."""
    documents: str | None = None
    """For `general`: documents with titles, by file, folder or hub id. The model writes about
    each title, and its sentences are checked against the document."""
    reader: Custom | None = None
    """A function of your own that gives the rows, by `class_path`. It gets `source`, if set."""

    def __post_init__(self) -> None:
        if self.format not in READERS:
            raise HalluscopeError(
                f"There is no format {self.format!r}. Set {flag('examples.format')} to one of: "
                f"{', '.join(READERS)}.",
                setting="examples.format",
            )
        if self.limit is not None and self.limit < 1:
            raise HalluscopeError(
                f"{flag('limit')} is {self.limit}. Give 1 or more, or leave it out.",
                setting="limit",
            )
        if self.cities_per_country < 1:
            raise HalluscopeError("examples.cities_per_country must be at least 1.")
        if self.images and self.format not in (*BENCHMARKS, "halp-mix", "halp-csv"):
            raise HalluscopeError(
                f"The format {self.format} does not use {flag('examples.images')}. Name a "
                f"benchmark with {flag('examples.format')}, or write each `image` relative to the "
                "file of questions.",
                setting="examples.images",
            )
        if self.requests and self.format != "rows":
            raise HalluscopeError(
                f"The format {self.format} does not use {flag('examples.requests')}.",
                setting="examples.requests",
            )
        if self.public and self.format != "general" and self.source != "mixture":
            raise HalluscopeError(
                f"{flag('examples.public')} adds to the `general` recipe and to {flag('data')} "
                "mixture alone.",
                setting="examples.public",
            )
        if self.documents and self.format != "general":
            raise HalluscopeError(
                f"{flag('examples.documents')} adds to the `general` recipe alone.",
                setting="examples.documents",
            )
        check_columns(self.columns)


def load_examples(
    settings: ExampleSettings,
    seed: int,
    keep_other: bool = False,
    question_for: Callable[[int], str] | None = None,
    on_bad: OnBad | None = None,
) -> Iterator[Example]:
    """Yield the examples of a run, in their source's order, with unread columns if wanted.

    A row that cannot be read raises or, with `on_bad`, is passed to that as an error and left out.
    That holds for the format `rows`. A benchmark's own files must be whole.
    """
    if reader := settings.reader:
        given = reader.function(settings.source) if settings.source else reader.function()
        settings = replace(settings, source=GivenRows.of(given, f"the data from {reader.name}"))
    read = READERS[settings.format]
    if read is _read_rows:
        examples = _read_rows(settings, seed, question_for, on_bad)
    else:
        examples = check_examples(read(settings, seed), settings.source or settings.format)
        on_bad = None
    if not keep_other:
        examples = (replace(row, other={}) if row.other else row for row in examples)
    if settings.limit is not None:
        examples = _sample(examples, settings.limit, seed)
    if not settings.train_on_mathvista:
        examples = hold_out_mathvista(examples)
    if on_bad is None or settings.skip_bad_images:
        examples = check_images(examples, skip_bad=settings.skip_bad_images)
    for example in examples:
        yield replace(example, language=example.language or settings.language)


def require_source(settings: ExampleSettings) -> str:
    if not settings.source:
        raise HalluscopeError(
            f"No data was given. Add {flag('data')} with a file, a hub data set (owner/name) or "
            "`facts`.",
            setting="data",
        )
    return settings.source


def _sample(examples: Iterable[Example], limit: int, seed: int) -> Iterator[Example]:
    """Take a seeded sample of the rows.

    Ranking by a hash makes samples nested, so raising the limit reuses the work done.
    """
    kept = heapq.nsmallest(limit, enumerate(examples), key=lambda pair: digest(seed, pair[1].id))
    return (example for _, example in sorted(kept, key=lambda pair: pair[0]))


def _read_rows(
    settings: ExampleSettings,
    seed: int,
    question_for: Callable[[int], str] | None = None,
    on_bad: OnBad | None = None,
) -> Iterator[Example]:
    source = require_source(settings)
    if source == "facts":
        from halluscope.data.benchmarks.facts import city_questions

        return check_examples(city_questions(settings.cities_per_country), source)
    if source == "mixture":
        from halluscope.data.general.mixture import guard_mixture

        return check_examples(guard_mixture(seed, settings.public), source)
    return read_rows(
        source,
        columns=settings.columns,
        requests=settings.requests,
        question_for=question_for,
        on_bad=on_bad,
        open_images=on_bad is not None and not settings.skip_bad_images,
        hub_config=settings.hub_config,
        hub_split=settings.hub_split,
    )


def _read_general(settings: ExampleSettings, seed: int) -> Iterator[Example]:
    """Read the general mixture.

    The user's rows go first, so that a mistake in them shows at once.
    """
    from halluscope.data.general.mixture import general_mixture

    if settings.source and Path(settings.source).expanduser().is_dir():
        raise HalluscopeError(
            f"{settings.source} is a folder. Name a file of your own rows with {flag('data')}, or "
            f"a folder of public sets with {flag('examples.public')}.",
            setting="data",
        )
    for row in _read_rows(settings, seed) if settings.source else ():
        yield replace(row, category=row.category or "your rows")
    yield from general_mixture(seed, settings.public, settings.documents)


def _read_completions(settings: ExampleSettings, seed: int) -> Iterator[Example]:
    return read_completions(
        settings.source or WIKIPEDIA,
        settings.completions,
        language=settings.language,
        seed=seed,
        limit=settings.limit,
        hub_config=settings.hub_config,
        hub_split=settings.hub_split,
    )


def _read_documents(settings: ExampleSettings, seed: int) -> Iterator[Example]:
    raise HalluscopeError(
        "A probe is no longer trained on documents alone, since it flagged nearly every real "
        "answer. Use the shipped `grounded`, and `calibrate` it on some labelled answers."
    )


def _read_bhram(settings: ExampleSettings, seed: int) -> Iterator[Example]:
    return read_bhram(
        settings.source or BHRAM_IL,
        language=settings.language,
        hub_config=settings.hub_config,
        hub_split=settings.hub_split,
    )


def _read_table(
    read: Callable[[Iterable[PlacedRow], str], Iterator[Example]],
    settings: ExampleSettings,
    seed: int,
) -> Iterator[Example]:
    source = require_source(settings)
    rows = read_placed_rows(source, hub_config=settings.hub_config, hub_split=settings.hub_split)
    return read(rows, source)


def _read_scenarios(settings: ExampleSettings, seed: int) -> Iterator[Example]:
    return questions.in_scenarios(_read_table(questions.read_squad, settings, seed), seed)


def _folders(settings: ExampleSettings) -> tuple[Path, Path | None]:
    """Return where the questions are, and the images if the user says."""
    images = Path(settings.images).expanduser() if settings.images else None
    return Path(require_source(settings)).expanduser(), images


def _read_benchmark(name: str, settings: ExampleSettings, seed: int) -> Iterator[Example]:
    return BENCHMARKS[name](*_folders(settings))


def _read_mix(settings: ExampleSettings, seed: int) -> Iterator[Example]:
    return read_mix(
        *_folders(settings), size=settings.limit, seed=seed, existing_only=settings.skip_bad_images
    )


READERS: dict[str, Callable[[ExampleSettings, int], Iterator[Example]]] = {
    "rows": _read_rows,
    "general": _read_general,
    "completions": _read_completions,
    "bhram-il": _read_bhram,
    "helm": lambda settings, _: read_helm_sentences(require_source(settings)),
    "helm-passages": lambda settings, _: read_helm_passages(require_source(settings)),
    "ragtruth": lambda settings, _: read_ragtruth(require_source(settings)),
    "documents": _read_documents,
    "truthfulqa": partial(_read_table, questions.read_truthfulqa),
    "arc": partial(_read_table, questions.read_arc),
    "medchat": partial(_read_table, questions.read_medchat),
    "squad": partial(_read_table, questions.read_squad),
    "squad-scenarios": _read_scenarios,
    **{name: partial(_read_benchmark, name) for name in BENCHMARKS},
    "halp-mix": _read_mix,
    "halp-csv": lambda settings, _: read_halp_csv(*_folders(settings)),
    "halp-h5": lambda settings, _: read_halp_h5(_folders(settings)[0]),
}
