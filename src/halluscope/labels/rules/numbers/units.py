"""Units by pint, and currencies by CLDR."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import regex

if TYPE_CHECKING:
    from pint import UnitRegistry

# A sign or a name that several currencies share stands for its family: "$" for any dollar.
_CURRENCIES = {
    "dollar": r"\$|dollars?|bucks?",
    "euro": r"€|euros?",
    "pound": r"£|pounds?(?: sterling)?|quid",
    "yen": r"¥|yen|円",
    "yuan": r"yuan|rmb|renminbi|元",
    "rupee": r"₹|rs\.?|rupees?|रुपये|रुपए|રૂપિયા",
    "won": r"₩",
    "ruble": r"₽|rou?bles?",
    "franc": r"francs?",
    "peso": r"pesos?",
    "cent": r"¢|cents?",
    "penny": r"pence|penny",
}
_CURRENCY = regex.compile(
    r"(?i)(?:(?:us|u\.s\.|american|canadian|australian|british|indian|japanese|swiss) ?)?(?:"
    + "|".join(f"(?P<{name}>{forms})" for name, forms in _CURRENCIES.items())
    + r")(?!\p{L})"
)
_ISSUER = regex.compile(
    r"(?i)(?P<US>us|u\.s\.|american)|(?P<CA>cad|c\$|canadian)|(?P<AU>aud|a\$|australian)"
    r"|(?P<NZ>nzd)|(?P<HK>hkd)|(?P<SG>sgd)|(?P<IN>inr|indian)|(?P<PK>pkr)"
)
CURRENCY_BEFORE = r"(?:(?:US|[AC])?\p{Sc}|\b(?:Rs\.?|USD|EUR|GBP|JPY|CNY|INR|CAD|AUD|CHF))"
HUNDREDTHS = {"cent": ("dollar", "euro"), "penny": ("pound",)}

_SPELLINGS = {
    r"(?i)(?:°|º|\bdeg(?:rees?)?\b\.?) ?(?:c|celsius|centigrade)\b|^(?-i:C)\b|^celsius": "degC",
    r"(?i)(?:°|º|\bdeg(?:rees?)?\b\.?) ?(?:f|fahrenheit)\b|^(?-i:F)\b|^fahrenheit": "degF",
    r"(?i)\bdegrees? kelvin\b": "kelvin",
    r"°": "degree",
    r"(?i)\bsq\b\.?": "square",
    r"(?i)(?<=gram)me": "",
    r"(?i)\bkilos?\b": "kg",
    r"(?i)\b(?:kmph|kmh)\b": "km/h",
    r"(?i)\blight[ -]years?\b": "light_year",
    r"(?i)\bmetric tons?\b": "tonne",
    r"(?i)\bnautical miles?\b": "nautical_mile",
    r"(?i) an? (?=hour|second|day)": " per ",
    r"(?<=\b[ck]?m|\bft)(?=[23]\b)": "^",
    r"^'": "foot ",
    r'^"': "inch ",
    r"^in(?=\.?$)": "inch",
}
_NAME = r"(?:(?:square|cubic) )?[\p{L}_]{1,24}(?:\^-?[1-4]| squared| cubed)?"
_UNIT = regex.compile(rf"({_NAME})(?: ?(?:/| per ) ?{_NAME})?(?![\p{{L}}\p{{M}}])")
# pint reads these as inches, years, atmospheres, attoseconds and so on.
_EVERYDAY = frozenset("a in at as are am pm us to of on or is it by and cats point points".split())  # noqa: SIM905


def currency(text: str) -> str | None:
    """Return the family of the currency that the text starts with."""
    if match := _CURRENCY.match(text):
        return match.lastgroup
    if code := regex.match(r"[A-Z]{3}\b|(?i:usd|eur|gbp|inr)\b", text):
        from babel import Locale

        name = Locale("en").currencies.get(code[0].upper(), "")
        return name.rpartition(" ")[2].casefold() or None
    return None


def issuer(text: str) -> str | None:
    """Return whose dollar or rupee the text starts with, as the first letters of the ISO code."""
    match = _ISSUER.match(text)
    return match.lastgroup if match else None


@lru_cache(maxsize=4096)
def unit(text: str) -> Any:
    """Return the pint unit that the text starts with, or None."""
    for spelling, name in _SPELLINGS.items():
        text = regex.sub(spelling, name, text)
    match = _UNIT.match(text)
    if not match or match[1].casefold() in _EVERYDAY:
        return None
    from pint import PintError

    for name in (match[0], match[0].lower(), match[1], match[1].lower()):
        try:
            return _registry().parse_units(name)
        except (PintError, ValueError):
            continue
    return None


def convert(value: float, source: Any, target: Any) -> float | None:
    """Convert a value to another unit. None if the units measure different things."""
    from pint import PintError

    try:
        return float(_registry().Quantity(value, source).to(target).magnitude)
    except PintError:
        return None


@cache
def _registry() -> "UnitRegistry[Any]":
    from pint import UnitRegistry

    return UnitRegistry()
