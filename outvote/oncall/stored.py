"""A backtest with what a deployment has stored, in place of fitting."""

import logging
from collections.abc import Sequence

from detectors.answers.given import Answer
from detectors.core.errors import OutvoteError
from detectors.core.points import DeclaredTypes, Points
from detectors.core.rules import Rules
from outvote.oncall.desk import Desk
from training.evaluation.backtest import Backtest

log = logging.getLogger(__name__)


def stored_backtest(
    desk: Desk, points: Points, rules: Rules, declared: DeclaredTypes, more: Sequence[Answer] = ()
) -> Backtest:
    """As in the stream, a model takes over after its training range. If no point is later, it scores them in-sample."""
    versions = [each for each in zip(points.names, desk.registry.current(points.names), strict=True) if each[1]]
    models, names = list(filter(None, desk.registry.load(versions))), set(points.names)
    if not models and (catalogue := desk.registry.catalogue()):
        raise OutvoteError(f"no stored model fits: the input has {points.names[0]!r}, and Redis {min(catalogue)!r}")
    if lacking := len(names) - len(models):
        log.warning(
            "%s of %s series have no stored model, and get the online members.", f"{lacking:,}", f"{len(names):,}"
        )
    groups = filter(None, desk.groups.load(list(desk.groups.catalogue().items())))
    in_sample = bool(models) and points.times.max() <= min(model.end for model in models)
    own_groups = [each for each in groups if not names.isdisjoint(each.series)]
    return Backtest.run(points, [*models, *own_groups], rules, in_sample, declared, [*desk.answers.answers(), *more])
