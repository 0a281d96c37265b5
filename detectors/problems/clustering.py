"""Which of the groups in trouble went wrong together.

They need a reason: a trait that is far more common among them than in the fleet, or that most groups which have it are
among them. Time alone is a reason only for a crowd that chance does not bring together.
"""

import numpy as np
from numpy.typing import NDArray

from detectors.core.points import Flags, Rows
from detectors.groups.fleet import NO_TRAIT, Fleet
from detectors.groups.pools import Level

SURPRISE = 5.5  # nats, for so many of the groups to share a trait by chance
SEVERAL = 3  # groups; two are joined only by a very rare trait, or one that no other has
CROWD = 8  # separate troubles at one time

Counts = NDArray[np.int64]


def cluster(fleet: Fleet, rows: Rows) -> list[Rows]:
    """The groups of these involved series, in clusters. One that shares nothing must be in trouble itself."""
    groups, owners = np.unique(fleet.places["group"][rows], return_inverse=True)
    if len(groups) == 1:
        return [groups] if fleet.pools["level"][groups[0]] >= Level.NOTICE else []
    holders, traits, counts = _pairs(owners, fleet.traits[rows])
    typical = 2 * counts >= np.bincount(owners)[holders]  # of the group's trouble
    shared = typical & (np.bincount(traits[typical], minlength=len(fleet.trait_numbers))[traits] > 1)
    candidates, traits = np.unique(traits[shared], return_inverse=True)
    holders, (shares, extents) = holders[shared], _in_fleet(fleet, candidates)
    in_troubled_cohort = fleet.pools["level"][fleet.places["cohort"][rows]] >= Level.NOTICE
    troubled = np.isin(candidates, fleet.traits[rows[in_troubled_cohort], 1])
    names = list(fleet.trait_numbers)

    clusters: list[Rows] = []
    left = np.ones(len(groups), bool)
    while len(clusters) < CROWD and left.any():
        hits = np.bincount(traits[left[holders]], minlength=len(candidates))
        reasons = _is_reason(hits, int(left.sum()), shares, extents, troubled, int(fleet.state["groups"][0]))
        # The best reason explains many groups, and few others have it.
        fit = np.where(reasons, hits**2 / np.maximum(extents, 1), 0)
        if not fit.any():
            break
        best = min(np.flatnonzero(fit == fit.max()).tolist(), key=lambda index: names[candidates[index]])
        taken = holders[(traits == best) & left[holders]]
        clusters.append(groups[taken])
        left[taken] = False
    alone = groups[left]
    alone_in_trouble = alone[fleet.pools["level"][alone] >= Level.NOTICE]
    if len(clusters) + len(alone_in_trouble) >= CROWD:
        return [groups]
    return [*clusters, *alone_in_trouble[:, None]]


def _is_reason(
    hits: Counts, among: int, shares: NDArray[np.float64], extents: Counts, troubled: Flags, groups: int
) -> Flags:
    misses = among - hits
    expected_hits, expected_misses = among * shares, np.maximum(among * (1 - shares), 1e-9)
    # The first group has some trait in any case, so it counts for nothing.
    surprise = hits * np.log(np.maximum(hits, 1) / expected_hits) + np.log(shares)
    surprise += misses * np.log(np.maximum(misses, 1) / expected_misses)
    rare = (hits > expected_hits) & (surprise >= SURPRISE)
    several = (hits >= SEVERAL) & ((2 * hits >= extents) | troubled)
    return (hits > 1) & (rare | several | ((hits >= extents) & (extents < groups)))


def _in_fleet(fleet: Fleet, candidates: Counts) -> tuple[NDArray[np.float64], Counts]:
    """For each trait, the share of the fleet's series that have it, and the number of groups."""
    active, wanted = np.flatnonzero(fleet.active), np.zeros(len(fleet.trait_numbers), bool)
    wanted[candidates] = True
    traits = fleet.traits[active]
    _, found, counts = _pairs(fleet.places["group"][active], np.where(wanted[traits], traits, NO_TRAIT))
    series = np.bincount(found, counts, len(wanted))[candidates]
    return np.maximum(series, 1) / max(len(active), 1), np.bincount(found, minlength=len(wanted))[candidates]


def _pairs(owners: NDArray[np.integer], traits: NDArray[np.int32]) -> tuple[Counts, Counts, Counts]:
    """Each owner and trait that occur together, and in how many series."""
    pairs, counts = np.unique((owners.astype(np.int64)[:, None] << 32 | traits)[traits != NO_TRAIT], return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, counts
