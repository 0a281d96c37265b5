"""A backtest with what a deployment has stored, in place of fitting."""

import logging
from collections.abc import Sequence

from detectors.answers.given import Answer
from detectors.core.errors import OutvoteError
from detectors.core.names import with_family_models
from detectors.core.points import FOREVER, DeclaredTypes, Points
from detectors.core.rules import Rules
from outvote.oncall.desk import Desk
from training.evaluation.backtest import Backtest

log = logging.getLogger(__name__)


def stored_backtest(
    desk: Desk,
    points: Points,
    rules: Rules,
    declared: DeclaredTypes,
    more: Sequence[Answer] = (),
    of_interest: int = FOREVER,
) -> Backtest:
    """As in the stream, a model takes over after its training range.

    If no point is later, or the time `of_interest` is not, the models score all points in-sample.
    """
    wanted = with_family_models(points.names)
    versions = [each for each in zip(wanted, desk.registry.current(wanted), strict=True) if each[1]]
    models, names = list(filter(None, desk.registry.load(versions))), points.names
    if not models and (catalogue := desk.registry.catalogue()):
        raise OutvoteError(f"no stored model fits: the input has {points.names[0]!r}, and Redis {min(catalogue)!r}")
    groups = filter(None, desk.groups.load(list(desk.groups.catalogue().items())))
    in_sample = bool(models) and min(points.times.max(), of_interest) <= max(model.end for model in models)
    backtest = Backtest.run(points, [*models, *groups], rules, in_sample, declared, [*desk.answers.answers(), *more])
    if lacking := len(names) - len(backtest.models):
        log.warning(
            "%s of %s series have no stored model, and get the online members.", f"{lacking:,}", f"{len(names):,}"
        )
    return backtest
