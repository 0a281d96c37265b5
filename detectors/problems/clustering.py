"""Which of the groups in trouble went wrong together.

They need a reason: a trait that is far more common among them than in the fleet, or that most groups which have it are
among them. Time alone is a reason only for a crowd that chance does not bring together.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Flags, Rows, Values
from detectors.groups.fleet import NO_TRAIT, Fleet
from detectors.groups.strength.pools import Level

SURPRISE = 5.5  # nats, for so many of the groups to share a trait by chance
SEVERAL = 3  # groups; two are joined only by a very rare trait, or one that no other has
COMMON = 0.5  # share of the fleet's series, above which a trait tells little
NEARLY_ALL = 0.8  # share of its groups that must be in trouble for such a trait to go before a telling one
CROWD = 8  # separate troubles at one time

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class _Traits:
    """Those that two or more of the groups have, and how the whole fleet stands to each."""

    numbers: Counts
    shares: Values  # of the series
    extents: Counts  # the groups that have it
    troubled: Flags  # it is the metric of a cohort that is in trouble
    groups: int  # in the fleet

    def fit(self, hits: Counts, among: int) -> Values:
        """How good a reason each is, if so many of so many groups have it. It is 0 for one that is none."""
        coverage = hits / np.maximum(self.extents, 1)
        surprising = self._surprise(hits, among) >= SURPRISE
        widespread = (hits >= SEVERAL) & ((coverage >= 0.5) | self.troubled)
        theirs_alone = (coverage >= 1) & (self.extents < self.groups)
        last_resort = (self.shares > COMMON) & (coverage < NEARLY_ALL)
        fit = hits * coverage / np.where(last_resort, self.groups**2 + 1, 1)
        return np.where((hits > 1) & (surprising | widespread | theirs_alone), fit, 0.0)

    def _surprise(self, hits: Counts, among: int) -> Values:
        """The first group has some trait in any case, so it counts for nothing."""
        misses, expected = among - hits, among * self.shares
        nats = hits * np.log(np.maximum(hits, 1) / expected) + np.log(self.shares)
        nats += misses * np.log(np.maximum(misses, 1) / np.maximum(among - expected, 1e-9))
        return np.where(hits > expected, nats, 0.0)


def cluster(fleet: Fleet, rows: Rows, recent: Flags) -> list[Rows]:
    """The groups of these series, in clusters. `recent` says of each pool whether its trouble has just begun.

    A recent group that shares nothing is a cluster alone, if it is in trouble itself. Only a telling trait joins
    an earlier one to it.
    """
    groups, owners = np.unique(fleet.places["group"][rows], return_inverse=True)
    clusters: list[Rows] = []
    left, recent = np.ones(len(groups), bool), recent[groups]
    if len(groups) > 1:
        holders, held, traits = _shared_traits(fleet, rows, owners)
        counted, names = recent[holders] | (traits.shares[held] <= COMMON), list(fleet.trait_numbers)
        while len(clusters) < CROWD and left.any():
            counted &= left[holders]
            fit = traits.fit(np.bincount(held[counted], minlength=len(traits.numbers)), int(left.sum()))
            if not fit.any():
                break
            best = min(np.flatnonzero(fit == fit.max()).tolist(), key=lambda index: names[traits.numbers[index]])
            taken = holders[counted & (held == best)]
            left[taken] = False
            if recent[taken].any():
                clusters.append(groups[taken])
    alone = groups[left & recent & (fleet.pools["level"][groups] >= Level.NOTICE)]
    return [groups[recent]] if len(clusters) + len(alone) >= CROWD else [*clusters, *alone[:, None]]


def _shared_traits(fleet: Fleet, rows: Rows, owners: Counts) -> tuple[Counts, Counts, _Traits]:
    """Pairs of a group and a trait that most of its troubled series have, and those traits."""
    holders, held, counts = _pairs(owners, fleet.traits[rows])
    typical = 2 * counts >= np.bincount(owners)[holders]
    shared = typical & (np.bincount(held[typical], minlength=len(fleet.trait_numbers))[held] > 1)
    numbers, held = np.unique(held[shared], return_inverse=True)

    present, wanted = np.flatnonzero(fleet.present), np.zeros(len(fleet.trait_numbers), bool)
    wanted[numbers] = True
    of_fleet = fleet.traits[present]
    _, found, counts = _pairs(fleet.places["group"][present], np.where(wanted[of_fleet], of_fleet, NO_TRAIT))
    shares = np.maximum(np.bincount(found, counts, len(wanted))[numbers], 1) / max(len(present), 1)
    in_troubled_cohort = fleet.pools["level"][fleet.places["cohort"][rows]] >= Level.NOTICE
    troubled = np.isin(numbers, fleet.traits[rows[in_troubled_cohort], 1])
    groups = np.count_nonzero(np.bincount(fleet.places["group"][present]))
    return (
        holders[shared],
        held,
        _Traits(numbers, shares, np.bincount(found, minlength=len(wanted))[numbers], troubled, int(groups)),
    )


def _pairs(owners: NDArray[np.integer], traits: NDArray[np.int32]) -> tuple[Counts, Counts, Counts]:
    """Each owner and trait that occur together, and in how many series."""
    pairs, counts = np.unique((owners.astype(np.int64)[:, None] << 32 | traits)[traits != NO_TRAIT], return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, counts
