"""Compare formulas by math-verify.

Its time limits are signals, which work only on the main thread, and its plain-text parser calls
`eval`. So only its LaTeX parser is used, and only on formulas too small to take long.
"""

import logging
from functools import lru_cache
from itertools import accumulate
from math import prod
from typing import Any

import regex

from halluscope.data.words import fold
from halluscope.labels.rules.agreement import Agreement

_LONGEST = 120
_DEEPEST = 4
_HIGHEST_POWER = 400

_COMMANDS = "frac dfrac tfrac sqrt pi cdot times div infty cup sin cos tan log ln theta alpha beta"
_TOKEN = regex.compile(
    r"\\(?:\L<commands>)(?![a-z])|\\[{}]|(?<![A-Za-z])[A-Za-z]{1,3}(?![A-Za-z])"
    r"|[-+*/^_(){}\[\],. 0-9]",
    commands=_COMMANDS.split(),
)
_EXPONENT = regex.compile(
    r"\^(?:\{-?([0-9]{1,3})\}|\{(?:-?[0-9]?[a-z](?:[-+][0-9])?|[0-9]/[0-9])\})(?!\^)"
)
_REWRITES = (
    (r"\\left|\\right|\\[,;!]|\\[()\[\]]|\$", ""),
    (r"\*\*", "^"),
    (r"[×·]", r"\\cdot "),
    (r"⁄", "/"),
    (r"π|(?<![\\a-z])pi\b", r"\\pi "),
    (r"(?:√|(?<!\\)sqrt) ?(?|\(([^()]*)\)|([0-9]+|[a-z]))", r"\\sqrt{\1}"),
    (r"(?<![\\a-z])(?=(?:sin|cos|tan|log|ln)\b)", r"\\"),
    (r"\^ ?(?|\(([^()]*)\)|(-?[0-9]+|[a-z]))", r"^{\1}"),
)
_IS_FORMULA = regex.compile(
    r"\\[a-z{]|\^|^[(\[].*,.*[)\]]$|(?:\b[0-9]*[a-z]|[0-9)]) ?[+*] ?[0-9a-z(]"
    r"|[0-9][a-z] ?- ?[0-9a-z]"
    r"|\b[a-z] - [0-9a-z]|\)\(|^-?[0-9]+[xyz]$"
)
_BEFORE_FORMULA = regex.compile(r"\b(?:is|are|equals|get|gives|to|be|at|as)\b:? |: |\n")


def is_formula(text: str) -> bool:
    return (latex := _latex(text)) is not None and bool(_IS_FORMULA.search(latex))


def compare_formulas(text: str, reference: str) -> Agreement | None:
    """Compare formulas, by the last formula in the answer.

    None if either side has none that can be read.
    """
    last = _BEFORE_FORMULA.split(text.strip())[-1]
    given = _latex(text) or _latex(last)
    wanted = _latex(reference)
    if not given or not wanted or not (_IS_FORMULA.search(given) or _IS_FORMULA.search(wanted)):
        return None
    if given.replace(" ", "") == wanted.replace(" ", ""):
        return Agreement.RIGHT
    if not _is_small(given) or not _is_small(wanted):
        return Agreement.UNCLEAR
    one, other = _parse(wanted), _parse(given)
    return None if one is None or other is None else _compare(one, other)


def _latex(text: str) -> str | None:
    """Return what follows the last "=", if that holds nothing but mathematics."""
    if len(text) > 4 * _LONGEST:
        return None
    text = fold(text).rpartition("=")[2].strip().removesuffix(".")
    for pattern, replacement in _REWRITES:
        text = regex.sub(pattern, replacement, text)
    has_words = regex.search(r"(?<![\\A-Za-z])[A-Za-z]{2,3} +[A-Za-z0-9]|^[A-Za-z]{2,}$", text)
    return None if has_words or _TOKEN.sub("", text) else text.strip() or None


def _is_small(latex: str) -> bool:
    exponents = _EXPONENT.findall(latex)
    depth = max(accumulate((c in "({[") - (c in ")}]") for c in latex))
    return (
        len(latex) <= _LONGEST
        and depth <= _DEEPEST
        and len(exponents) == latex.count("^")
        and not regex.search(r"[0-9.][eE][-+]?[0-9]", latex)
        and prod(max(int(digits or 2), 1) for digits in exponents) <= _HIGHEST_POWER
    )


@lru_cache(maxsize=1024)
def _parse(latex: str) -> Any:
    from math_verify import LatexExtractionConfig, parse

    # It warns that it has been given no time limit.
    logging.getLogger("math_verify").setLevel(logging.ERROR)
    parsed = parse(f"${latex}$", [LatexExtractionConfig()], "no_fallback", parsing_timeout=None)
    return parsed[0] if parsed else None


def _compare(wanted: Any, given: Any) -> Agreement:
    from math_verify import verify
    from sympy import Expr, Float

    symbols = sorted(wanted.free_symbols | given.free_symbols, key=str)
    if not (isinstance(wanted, Expr) and isinstance(given, Expr) and wanted.is_finite is not False):
        # Symbols would send it to sympy's `simplify`, whose time has no bound.
        if symbols:
            return Agreement.RIGHT if wanted == given else Agreement.UNCLEAR
        return Agreement.of(verify(wanted, given, timeout_seconds=None))
    # Two expressions that agree at arbitrary points are the same function.
    gaps = []
    for base in (0.7319, 1.6183):
        point = {symbol: Float(base + 0.2371 * n, 60) for n, symbol in enumerate(symbols)}
        try:
            one, other = (side.evalf(50, subs=point) for side in (wanted, given))
            gaps.append(float(abs(one - other) / (max(abs(one), abs(other)) or 1)))
        except (TypeError, ValueError, ArithmeticError):
            return Agreement.UNCLEAR
    if all(gap < 1e-12 for gap in gaps):
        return Agreement.RIGHT
    is_rounded = (wanted.is_Float or given.is_Float) and all(gap < 0.005 for gap in gaps)
    return Agreement.LIKELY_RIGHT if is_rounded else Agreement.WRONG
