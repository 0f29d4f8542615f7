"""Seeded, stratified splits and folds that keep groups apart."""

import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halluscope.calls import flag
from halluscope.data.record import SPLITS, Split
from halluscope.errors import HalluscopeError

logger = logging.getLogger(__name__)


_FITTED: tuple[Split, ...] = ("train", "val")


@dataclass(frozen=True)
class SplitSettings:
    """The shares of the rows that are held out. The rest is for training."""

    val: float = 0.15
    """The share on which layers, epochs and thresholds are chosen."""
    calibration: float = 0.0
    """The share set aside for calibration."""
    test: float = 0.2
    """The share on which the result is measured."""
    grouped: bool = True
    """Keep each group on one side. False splits by row, which flatters the result."""

    def __post_init__(self) -> None:
        if not (self.val > 0 and self.calibration >= 0 and self.test >= 0 and self._train > 1e-9):
            raise HalluscopeError(
                f"The split shares are val={self.val}, calibration={self.calibration} and "
                f"test={self.test}. Give fractions that sum to less than 1, with val above 0."
            )

    @property
    def _train(self) -> float:
        return 1 - self.val - self.calibration - self.test

    @property
    def shares(self) -> dict[Split, float]:
        """The splits that are asked for."""
        shares = zip(SPLITS, (self._train, self.val, self.calibration, self.test), strict=True)
        return {split: share for split, share in shares if share > 0}


def require_both_classes(labels: Sequence[int | None]) -> None:
    """Refuse labels that lack a class.

    Labels are 1 for hallucinated, 0 for correct, and None for abstained or unlabelled.
    """
    counts = Counter(labels)
    if counts[0] and counts[1]:
        return
    if counts[1]:
        remedy = "Check the references, or use easier questions, more rows or a stronger model."
    elif counts[0]:
        remedy = "Use harder questions or more rows."
    else:
        remedy = "Give each row a `reference`, or say whether it is `hallucinated`."
    classes = "one class only" if counts[0] or counts[1] else "neither"
    raise HalluscopeError(
        f"A probe needs both correct and hallucinated answers, and there is {classes}: {counts[0]} "
        f"correct, {counts[1]} hallucinated, {counts[None]} abstained or unlabelled. {remedy}"
    )


def assign_splits(
    groups: Sequence[str],
    labels: Sequence[int | None],
    given: Sequence[Split | None],
    settings: SplitSettings,
    seed: int,
) -> list[Split]:
    """Return a split for every row.

    Those in `given` stay, except that train may yield a missing split.
    """
    require_both_classes(labels)
    rows = _Rows.build(groups, labels, given, settings.grouped)
    known = _follow_groups(groups, given) if settings.grouped else given
    splits = np.array([split or "" for split in known], dtype=object)
    free, named, shares = splits == "", set(given), settings.shares
    if named == {"val", "test"}:
        logger.info("The data names no train rows, so they are taken from val.")
        inner = dict(shares)
        inner.pop("test", None)
        rows.divide(splits, splits == "val", inner, seed)
        named |= inner.keys()
    elif "train" not in named and not free.any():
        raise HalluscopeError(
            "The `split` column names no train rows. Mark some rows as train, or ignore the "
            f"column with {flag('examples.columns.split')}.",
            setting="examples.columns.split",
        )

    carve = "train" in named and ("test" in named or not free.any())
    carved = {split: share for split, share in shares.items() if carve and split not in named}
    if free.any():
        open_shares = {split: share for split, share in shares.items() if split not in carved}
        open_shares["train"] += sum(carved.values())
        rows.divide(splits, free, open_shares, seed)
    if carved:
        logger.info("The data names no %s rows, so they are taken from train.", " or ".join(carved))
        rows.divide(splits, splits == "train", {"train": shares["train"], **carved}, seed)
    rows.check(splits, list(shares), "Change the `split` column" if any(given) else "")
    return splits.tolist()


def assign_folds(
    groups: Sequence[str],
    labels: Sequence[int | None],
    folds: int,
    settings: SplitSettings,
    seed: int,
) -> list[list[Split]]:
    """Return one assignment of all rows for each fold. Every row is tested in exactly one."""
    require_both_classes(labels)
    rows = _Rows.build(groups, labels, [None] * len(groups), settings.grouped)
    available = int(rows.group.max()) + 1
    if not 2 <= folds <= available:
        raise HalluscopeError(
            f"{flag('folds')} is {folds}. Give at least 2, and no more than there are groups "
            f"({available}).",
            setting="folds",
        )
    fold_of = rows.partition(np.ones(len(groups), dtype=bool), [1] * folds, [False] * folds, seed)
    inner_shares = settings.shares
    inner_shares.pop("test", None)
    assignments = []
    for fold in range(folds):
        splits = np.full(len(groups), "test", dtype=object)
        rows.divide(splits, fold_of != fold, inner_shares, seed + fold)
        rows.check(splits, [*inner_shares, "test"], f"Leave out {flag('folds')}")
        assignments.append(splits.tolist())
    return assignments


def _follow_groups(groups: Sequence[str], given: Sequence[Split | None]) -> list[Split | None]:
    sides: dict[str, set[Split]] = defaultdict(set)
    for group, split in zip(groups, given, strict=True):
        if split:
            sides[group].add(split)
    if straddling := sorted(group for group, splits in sides.items() if len(splits) > 1):
        logger.warning(
            "The `split` column puts %d group(s) on two sides, such as %r. "
            "The result may be better than it would be on new groups.",
            len(straddling),
            straddling[0],
        )
    # Where a group has several sides, the earliest keeps its other rows out of the test split.
    side = {group: min(splits, key=SPLITS.index) for group, splits in sides.items()}
    return [split or side.get(group) for group, split in zip(groups, given, strict=True)]


@dataclass(frozen=True)
class _Rows:
    group: np.ndarray
    """[rows]: numbered in sorted order, so that the order of the rows does not matter."""
    counts: np.ndarray
    """[rows, 3]: is correct, is hallucinated, and 1."""

    @classmethod
    def build(
        cls,
        groups: Sequence[str],
        labels: Sequence[int | None],
        given: Sequence[Split | None],
        grouped: bool,
    ) -> "_Rows":
        counts = np.array([(label == 0, label == 1, 1) for label in labels], dtype=int)
        _, group = np.unique(np.array(groups, dtype=object), return_inverse=True)
        if not grouped:
            keys = (np.array([split or "" for split in given]), counts[:, 0], counts[:, 1], group)
            group = np.lexsort(keys).argsort()
        return cls(group, counts)

    def partition(
        self,
        chosen: np.ndarray,
        shares: Sequence[float],
        needs_both: Sequence[bool],
        seed: int,
        held: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the part of each chosen row."""
        names, group = np.unique(self.group[chosen], return_inverse=True)
        counts = np.zeros((len(names), 3))
        np.add.at(counts, group, self.counts[chosen])
        return partition(counts, shares, needs_both, seed, held)[group]

    def divide(
        self, splits: np.ndarray, chosen: np.ndarray, shares: dict[Split, float], seed: int
    ) -> None:
        """Write a split for the chosen rows. The others count towards their splits' shares."""
        held = np.array([self.counts[~chosen & (splits == split)].sum(0) for split in shares])
        needs_both = [split in _FITTED for split in shares]
        parts = self.partition(chosen, list(shares.values()), needs_both, seed, held)
        splits[chosen] = np.array(list(shares), dtype=object)[parts]

    def check(self, splits: np.ndarray, wanted: Sequence[Split], first_remedy: str) -> None:
        for split in wanted:
            correct, hallucinated, size = self.counts[splits == split].sum(0)
            if not size or (split in _FITTED and not (correct and hallucinated)):
                lack = "no correct answer" if hallucinated else "no hallucinated answer"
                remedy = f"{first_remedy}, add" if first_remedy else "Add"
                raise HalluscopeError(
                    f"The {split} split would have {lack if size else 'no rows'}: there are "
                    f"{self._describe(0, 'correct')} and {self._describe(1, 'hallucinated')}. "
                    f"{remedy} more rows of the rarer kind, or give a finer `group` column. "
                    "Without one, rows with the same image, context or question form a group."
                )

    def _describe(self, column: int, name: str) -> str:
        groups = self.group[self.counts[:, column] > 0]
        return f"{len(groups)} {name} in {len(np.unique(groups))} group(s)"


# Dividing groups among parts of given sizes, so that each part has its share of each class. scikit-
# learn's grouped splitters count groups rather than rows, or make only equal parts. So
# `StratifiedKFold` deals the groups into bundles, and the parts trade bundles until they fit.
_BUNDLES = 100
# Correct rows, hallucinated rows, all rows: a part's size matters more than its class balance.
_COLUMN_WEIGHTS = np.array([1.0, 1.0, 4.0])
# Each of these outweighs any amount of the next, and the last any misfit in size.
_LACKS_NEEDED_CLASS, _IS_EMPTY, _LACKS_CLASS = 1e7, 1e5, 1e3


def partition(
    counts: np.ndarray,
    shares: Sequence[float],
    needs_both: Sequence[bool],
    seed: int,
    held: np.ndarray | None = None,
) -> np.ndarray:
    """Return the part of each group.

    `counts` is [groups, 3]: each group's correct rows, hallucinated rows and all rows. `held` is
    [parts, 3]: what the parts have already. Parts in `needs_both` are first to get both classes.
    """
    rng = np.random.default_rng(seed % 2**32)
    bundle_of = _bundle(counts, max(_BUNDLES, 5 * len(shares)), seed % 2**32)
    bundles = np.zeros((bundle_of.max() + 1, 3))
    np.add.at(bundles, bundle_of, counts)
    fractions = np.array(shares) / sum(shares)

    order = rng.permutation(len(bundles))
    sizes = bundles[order, 2]
    part_of = np.empty(len(bundles), dtype=int)
    part_of[order] = np.searchsorted(fractions.cumsum(), (sizes.cumsum() - sizes / 2) / sizes.sum())

    held = np.zeros((len(shares), 3)) if held is None else held
    return _trade(bundles, part_of, held, fractions, np.array(needs_both))[bundle_of]


def _bundle(counts: np.ndarray, bundles: int, seed: int) -> np.ndarray:
    # Strata are dealt in turn. With mixed groups between the two pure kinds, the groups that hold
    # a class follow one another, and so land in as many bundles as they can.
    correct, hallucinated = counts[:, 0] > 0, counts[:, 1] > 0
    strata = np.select([correct & ~hallucinated, correct, hallucinated], [0, 1, 2], 3)
    bundle_of = np.arange(len(counts))
    if np.bincount(strata).max() < bundles:
        return bundle_of
    order = strata.argsort(kind="stable")
    # Every command reads this module's settings, and scikit-learn takes a second to import.
    from sklearn.model_selection import StratifiedKFold

    dealer = StratifiedKFold(bundles, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for bundle, (_, members) in enumerate(dealer.split(order, strata[order])):
            bundle_of[order[members]] = bundle
    return bundle_of


def _trade(
    bundles: np.ndarray,
    part_of: np.ndarray,
    held: np.ndarray,
    shares: np.ndarray,
    needs_both: np.ndarray,
) -> np.ndarray:
    """Make the best swap of two bundles, again and again, until none helps."""
    parts, count = np.arange(len(shares)), len(bundles)
    totals = np.maximum(bundles.sum(0) + held.sum(0), 1)
    lack_cost = np.where(needs_both, _LACKS_NEEDED_CLASS, _LACKS_CLASS)

    def cost(content: np.ndarray, part: np.ndarray) -> np.ndarray:
        share = shares[part][..., None]
        misfit = ((content / totals - share) ** 2 / np.maximum(share, 0.01)) @ _COLUMN_WEIGHTS
        lacking = (content[..., :2] == 0).sum(-1) * lack_cost[part]
        return misfit + lacking + (content[..., 2] == 0) * _IS_EMPTY

    # Every part keeps an empty bundle, so that a plain move is a swap too.
    bundles = np.vstack([bundles, np.zeros((len(parts), 3))])
    while True:
        owner = np.concatenate([part_of, parts])
        content = held.astype(float)
        np.add.at(content, owner, bundles)
        after = (content[owner] - bundles)[:, None] + bundles[None]  # [given, received, 3]
        change = cost(after, owner[:, None]) - cost(content, parts)[owner, None]
        change = np.where(owner[:, None] == owner[None], 0, change + change.T)
        first, second = np.unravel_index(change.argmin(), change.shape)
        if change[first, second] > -1e-6:
            return part_of
        owner[[first, second]] = owner[[second, first]]
        part_of = owner[:count]
