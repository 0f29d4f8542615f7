"""Each verb's flags. Nothing here imports torch, so help and mistakes are answered at once."""

import re
from argparse import Namespace
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from halluscope.cli.parsing import CHECKPOINT, VerbParser
from halluscope.pipeline.config.recipes import shipped_recipes

# What an override can begin with. LightningCLI checks the rest of its name.
SETTINGS = (
    *("examples", "llm", "prompt", "generation", "labels", "features", "split", "evaluation"),
    *("start", "risk_bound", "steering", "actions", "model", "data", "trainer"),
    *("out", "batch_tokens", "check_language", "check_cut_off", "allow_other_model", "relabel"),
    *("seed_everything", "optimizer", "lr_scheduler", "config", "print_config", "trust"),
)
OVERRIDES = (
    "Any setting can follow as a dotted override, such as --trainer.max_epochs 20. "
    "`halluscope fit --help` lists them. --trust true consents to the code and the "
    "endpoints that a recipe names."
)


def parse(verb: str, description: str, arguments: Sequence[str]) -> Any:
    """Return a verb's options. Where it takes a recipe's settings, those are its `overrides`."""
    if verb not in _FLAGS:
        # These take half a second more, for jsonargparse and the readers of data.
        from halluscope.cli.typed_options import parse_typed

        return parse_typed(verb, description, arguments)
    add_flags, takes_overrides = _FLAGS[verb]
    add_flags(parser := VerbParser(verb, description, OVERRIDES if takes_overrides else None))
    if not takes_overrides:
        return parser.parse_args(arguments)
    options, overrides = parser.parse_known_args(arguments, Namespace(typed=list(arguments)))
    for flag in (argument for argument in overrides if argument.startswith("--")):
        if (name := re.split(r"[.=+]", flag[2:])[0]) not in SETTINGS:
            close = get_close_matches(name, [*SETTINGS, *vars(options)], 1)
            hint = f" Did you mean --{close[0]}?" if close else ""
            parser.error(f"There is no option {flag.partition('=')[0]}.{hint}")
    options.overrides = overrides
    return options


def _recipe(parser: VerbParser) -> None:
    shipped = ", ".join(shipped_recipes())
    parser.add_argument("recipe", help=f"a YAML file, a run folder, or one of: {shipped}")
    parser.add_argument("--data", metavar="SOURCE", help="a file, a folder or a hub data set")
    parser.add_argument("--model", metavar="ID_OR_DIR", help="the frozen model")
    parser.add_argument("--backend", metavar="NAME", help="transformers (default) or vllm")
    parser.add_argument("--limit", type=int, metavar="N", help="take a seeded sample of the rows")
    parser.add_argument("--folds", type=int, metavar="K", help="add grouped cross-validation")
    parser.add_argument("--out", metavar="DIR", help="the run folder (default: runs/RECIPE)")
    parser.add_argument("--actions", metavar="NAMES", help="tune these, such as retry,escalate")
    parser.add_argument("--budget", metavar="SHARE", help="of the questions to act on, as in 0.4")
    parser.add_argument("--escalate_to", metavar="MODEL", help="a stronger model to escalate to")
    parser.add_argument("--escalate_url", metavar="URL", help="the endpoint that has that model")
    parser.add_argument("--retrieve_from", metavar="DIR", help="documents to retrieve from")


def _run(parser: VerbParser) -> None:
    _recipe(parser)
    parser.add_argument(
        "--dry_run",
        action="store_true",
        help="try a few rows, print what the rest would cost, and stop",
    )


def _label(parser: VerbParser) -> None:
    _recipe(parser)
    parser.add_argument(
        "--inspect",
        action="store_true",
        help="show how similarity scores are spread, and write no labels",
    )
    parser.add_argument(
        "--review", type=Path, metavar="CSV", help="write the labels out to correct"
    )


def _extract(parser: VerbParser) -> None:
    _recipe(parser)
    parser.add_argument("--halp", type=Path, metavar="H5", help="also export HALP's HDF5 layout")


def _restore(parser: VerbParser) -> None:
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument(
        "number",
        type=int,
        nargs="?",
        help="a folder under RUN/earlier (default: the latest that has a probe or a test)",
    )
    parser.add_argument("--list", action="store_true", help="print what each holds instead")


def _benchmark(parser: VerbParser) -> None:
    parser.add_argument("config", type=Path, help="a YAML file of models, data sets and methods")
    parser.add_argument("--limit", type=int, metavar="N", help="a seeded sample of each set's rows")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: runs/CONFIG")


def _transfer(parser: VerbParser) -> None:
    parser.add_argument("recipes", nargs="+", help="run folders or recipes; missing stages are run")
    parser.add_argument("--by", choices=["language", "category"], help="divide each one's rows")
    parser.add_argument("--data", metavar="SOURCE", help="the data of every recipe")
    parser.add_argument("--model", metavar="ID_OR_DIR", help="the frozen model of every recipe")
    parser.add_argument("--limit", type=int, metavar="N", help="a seeded sample of each one's rows")
    parser.add_argument("--folds", type=int, default=5, metavar="K", help="default: 5")
    parser.add_argument("--out", type=Path, default="runs/transfer", metavar="DIR")


def _report(parser: VerbParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, help="run folders")
    parser.add_argument("--out", type=Path, default="runs/report", metavar="DIR")


def _compare(parser: VerbParser) -> None:
    parser.add_argument("baseline", help="the answers without the treatment")
    parser.add_argument("treated", help="the answers with it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _calibrate(parser: VerbParser) -> None:
    parser.add_argument("checkpoint", help="a probe.ckpt or guard.ckpt, which is left as it is")
    parser.add_argument(
        "--data",
        required=True,
        metavar="SOURCE",
        help="the new rows, or a server's feedback folder",
    )
    parser.add_argument("--tolerance", type=float, help="the share of answers that may be wrong")
    parser.add_argument("--confidence", type=float, help="default: the checkpoint's, or 0.9")
    parser.add_argument("--refit", action="store_true", help="also train its weights on the rows")
    parser.add_argument("--model", metavar="ID_OR_DIR", help="instead of the checkpoint's")
    parser.add_argument("--limit", type=int, metavar="N", help="take a seeded sample of the rows")
    parser.add_argument("--out", default="runs/calibrate", metavar="DIR")


def _info(parser: VerbParser) -> None:
    parser.add_argument("checkpoint", help=CHECKPOINT)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _card(parser: VerbParser) -> None:
    parser.add_argument("checkpoint", help=CHECKPOINT)
    parser.add_argument("--repository", metavar="OWNER/NAME", help="for the card's example")


# With whether a recipe's settings can follow.
_FLAGS: dict[str, tuple[Callable[[VerbParser], None], bool]] = {
    "run": (_run, True),
    "generate": (_recipe, True),
    "label": (_label, True),
    "extract": (_extract, True),
    "benchmark": (_benchmark, True),
    "layers": (_recipe, True),
    "transfer": (_transfer, True),
    "calibrate": (_calibrate, True),
    "restore": (_restore, False),
    "report": (_report, False),
    "compare": (_compare, False),
    "info": (_info, False),
    "card": (_card, False),
}
