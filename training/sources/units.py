"""Numbers with units, as Grafana formats them. It picks a prefix for each cell, so all are brought to the base unit."""

import re

LONGEST_WORD = 5  # letters in a unit that is not known here, such as rpm. A longer word is text

_METRIC = {"p": 1e-12, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "K": 1e3}
_METRIC |= {prefix: 1000.0**power for power, prefix in enumerate("MGTPE", 2)}
_BINARY = {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTPE", 1)}
_DATA = ("B", "b", "bit", "B/s", "b/s", "Bs", "Bps", "bps")  # never in thousandths: `mb` is someone's MB, Mb or mbar
_PREFIXED = (
    *("p/s", "pps", "H/s", "FLOPS", "Hz", "s", "g", "L", "m", "N"),
    *("Nm", "W", "Wh", "VA", "VAr", "var", "J", "eV", "A", "Ah", "V", "Ω", "F", "H", "Pa", "bar", "Sv", "Sv/h", "Lm"),
)
_SECONDS = {"sec": 1, "second": 1, "min": 60, "minute": 60, "hr": 3600, "hour": 3600, "day": 86_400}
_SECONDS |= {"week": 604_800, "year": 31_536_000}
_COUNTS = {"": 1.0, "K": 1e3, "k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}  # before a unit, as in 1.2K req/s, or of money
_WORDS = {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "Quadr": 1e15, "Quint": 1e18}

_UNITS = {
    **{prefix + base: (base, factor) for base in _PREFIXED for prefix, factor in (_METRIC | _BINARY).items()},
    **{prefix + base: (base, size) for base in _DATA for prefix, size in (_METRIC | _BINARY).items() if size >= 1},
    **{prefix: ("", factor) for prefix, factor in (_METRIC | _BINARY | _WORDS).items() if factor >= 1},
    **{word + plural: ("s", float(factor)) for word, factor in _SECONDS.items() for plural in ("", "s")},
    "h": ("s", 3600.0),
    "d": ("s", 86_400.0),
    "cm": ("m", 0.01),
    "hPa": ("Pa", 100.0),
}
_SYMBOL = re.compile(r"^[°%]|\w/\w")
_CELL = re.compile(
    r"(?P<sign>-?)(?P<currency>R?\$|[€£¥₽₴₹₩₺฿]?) ?(?P<number>[+-]?\d+(?:[.,]\d{3})*(?:[.,]\d+)?(?:[eE][+-]?\d+)?)"
    r"(?:(?P<count>[KkMBT]?)(?P<space>[ \xa0\u202f]))?(?P<unit>[^\d\s.,:+-][^\s,]{0,11})?",
    re.ASCII,
)


def split_unit(cell: str) -> tuple[str, str, float] | None:
    """The number as written, its base unit, and the factor that leads there. None for any other text.

    >>> split_unit("1.5 KiB"), split_unit("980ms"), split_unit("1.2K req/s"), split_unit("-$3M")
    (('1.5', 'B', 1024.0), ('980', 's', 0.001), ('1.2', 'req/s', 1000.0), ('-3', '$', 1000000.0))
    >>> split_unit("21.5°C"), split_unit("5xx")
    (('21.5', '°C', 1.0), None)
    """
    found = _CELL.fullmatch(cell.strip())
    if not found:
        return None
    number, unit = found["sign"] + found["number"], found["unit"] or ""
    if found["currency"]:
        return (number, found["currency"], _COUNTS[unit]) if unit in _COUNTS and not found["count"] else None
    if unit not in _UNITS and not _SYMBOL.search(unit) and not (found["space"] and len(unit) <= LONGEST_WORD):
        return None
    base, factor = _UNITS.get(unit, (unit, 1.0))
    return number, base, factor * _COUNTS[found["count"] or ""]
