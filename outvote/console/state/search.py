"""The one search syntax, for series and problems: every word must be found, and `key=value` is a whole label."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

_WORD = re.compile(r'(?:[^\s{},"]++|"(?:[^"\\]|\\.)*+")++')

Item = TypeVar("Item")


def searchable(names: Iterable[str]) -> str:
    """The distinct words of some series' names or titles.

    >>> searchable(['CPU{host="a",job="x"}', 'cpu{host="b",job="x"}'])
    ',cpu,host="a",job="x",host="b"'
    """
    return "," + ",".join(dict.fromkeys(_WORD.findall(",".join(names).lower())))


def matching(items: Iterable[Item], query: str, text_of: Callable[[Item], str]) -> list[Item]:
    """
    >>> names = ['cpu{host="web1"}', 'cpu{host="web10"}', 'load{vhost="web1"}']
    >>> matching(names, "host=web1", lambda name: searchable([name]))
    ['cpu{host="web1"}']
    """
    found = list(items)
    for word in set(_WORD.findall(query.lower())):
        key, _, value = word.partition("=")
        label = ',{}="{}"'.format(key, value.removeprefix('"').removesuffix('"')) if key and value else word
        part = label if value.startswith('"') else word  # a name with no labels may hold a `=` too
        found = [each for each in found if label in (text := text_of(each)) or part in text]
    return found
