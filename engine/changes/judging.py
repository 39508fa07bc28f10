"""From the evidence under each shape to its verdict.

Each sign of a change adds to or takes from its log odds. Even odds or better make it a change, and
a little less makes it unclear. The weights were set on validation ground.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy
import shapely
from scipy.special import expit, logit

from rooftrace.engine.changes.additions import Additions, find_additions
from rooftrace.engine.changes.evidence import Evidence, Readings
from rooftrace.engine.changes.likeness import likeness
from rooftrace.engine.changes.offsets import local_offsets, shifted
from rooftrace.engine.changes.verdicts import UNREGISTERED, Change, Verdicts
from rooftrace.engine.outlines.geometry import polygonal

# Where each sign stands at even odds.
#: A registered shape's mean probability of a roof, and its area.
_BARE_ROOF, _GONE_M2 = 0.025, 40
#: A new roof's score, as log odds above the model's threshold, and its area.
_NEW_MARGIN, _NEW_M2 = 1.0, 35
#: A wing's share of its building, its mean probability of a roof, and its area.
_WING_GROWTH, _WING_ROOF, _WING_M2 = 0.33, 0.7, 22
#: Between two dates: one's probability of a roof over the other's, their likeness, and the area.
_DATES_RATIO, _DATES_LIKENESS, _DATES_M2 = 0.15, 0.35, 60
_LIKENESS_WEIGHT = 5.0
# What it costs an addition to meet the imagery's edge, or to be cut out of a registered roof.
_EDGE_PRICE, _CUT_OUT_PRICE = 2.0, 1.0
# An earlier roof counts from this share of the model's threshold.
_FAINTEST = 0.9
# A longer shape is no building, and is left unclear.
_LONGEST_METRES = 2000
# Shares of a shape that must show for it to be called gone, and for it to be called standing.
_LEAST_LEGIBLE, _LEAST_IMAGED = 0.8, 0.3
# A mean probability of a roof from which a building stands.
_STANDING = 0.3
# Log odds from which a roof that is not called new is still listed, as unclear.
_DOUBTFUL = -1.0
_NOTHING = shapely.Polygon()


def compare_register(register: np.ndarray, after: Evidence) -> Verdicts:
    """A verdict for each of the (N,) registered outlines, in order, and then for each other roof.

    The outlines, and the result, are in the pixels of the scene that gave `after`.
    """
    outlines = shapely.transform(register, lambda points: points / after.scale)
    judged = _can_be_judged(outlines, after)
    seen = shifted(outlines[judged], local_offsets(outlines[judged], after))
    readings = after.under(seen)
    registered = _judge_registered(seen, readings, _bareness(seen, readings, after))
    additions = find_additions(after.found, seen, after.gsd)
    verdicts = _with_additions(registered, additions, _solidity(additions, after))
    sources = np.append(np.flatnonzero(judged), UNREGISTERED)[verdicts.sources]
    unseen = _unclear(outlines[~judged], np.flatnonzero(~judged))
    verdicts = Verdicts.join([replace(verdicts, sources=sources), unseen])
    places = np.where(verdicts.sources == UNREGISTERED, len(register), verdicts.sources)
    return verdicts[np.argsort(places, kind="stable")].scaled(after.scale)


def compare_dates(before: Evidence, after: Evidence) -> Verdicts:
    """A verdict for each building of either date. Both were surveyed in the same pixels."""
    found = before.found.above(_FAINTEST * before.threshold)
    offsets = local_offsets(found.outlines, after)
    outlines = shifted(found.outlines, offsets)
    dates = _Dates(before, after, outlines, offsets)
    then, now = before.under(found.outlines), after.under(outlines)
    gone = dates.difference(outlines, then.roof, now.roof)
    registered = _judge_registered(outlines, now, gone)

    additions = find_additions(after.found, outlines, after.gsd)
    earlier = before.under(shifted(additions.parts, -dates.offsets_at(additions.parts)))
    come = dates.difference(additions.parts, after.under(additions.parts).roof, earlier.roof)
    come[earlier.legible < _LEAST_LEGIBLE] = _DOUBTFUL
    solidity = _solidity(additions, after)
    # A sure roof that is no change stood there before, though the model missed it then.
    odds = np.minimum(solidity, np.where(solidity > 0, come.clip(min=_DOUBTFUL), come))
    verdicts = _with_additions(registered, additions, odds)

    faint = np.zeros(len(verdicts), bool)
    faint[: len(found)] = found.scores < before.threshold
    verdicts = verdicts[~(faint & (verdicts.changes == Change.UNCLEAR))]
    return replace(verdicts, sources=np.full(len(verdicts), UNREGISTERED)).scaled(after.scale)


@dataclass(frozen=True)
class _Dates:
    """Two surveys, with the earlier buildings moved onto the later one by their (N, 2) offsets."""

    before: Evidence
    after: Evidence
    outlines: np.ndarray
    offsets: np.ndarray

    def offsets_at(self, shapes: np.ndarray) -> np.ndarray:
        """(K, 2): the offset of the earlier building that is nearest to each shape."""
        if not len(self.outlines):
            return np.zeros((len(shapes), 2))
        known, wanted = (
            shapely.bounds(each).reshape(-1, 4)[:, :2] for each in (self.outlines, shapes)
        )
        return self.offsets[scipy.spatial.KDTree(known).query(wanted)[1]]

    def difference(self, shapes: np.ndarray, roof: np.ndarray, other: np.ndarray) -> np.ndarray:
        """(K,) log odds that a `roof` of one date is not there on the `other`, from both means."""
        odds = 1.5 * np.log(_DATES_RATIO * roof.clip(min=0.01) / other.clip(min=0.01)).clip(max=1.5)
        odds += _size(self.after.square_metres(shapes), _DATES_M2)
        # Light, haze and the angle of view can blind the model to a roof that has not changed.
        close = odds > _DOUBTFUL - _LIKENESS_WEIGHT * _DATES_LIKENESS
        alike = likeness(shapes[close], self.offsets_at(shapes[close]), self.before, self.after)
        odds[close] += _LIKENESS_WEIGHT * (_DATES_LIKENESS - alike)
        return odds


def _can_be_judged(outlines: np.ndarray, after: Evidence) -> np.ndarray:
    """(N,) bool: the outlines that reach the imagery, and are not too long for a building."""
    boxes = shapely.bounds(outlines).reshape(-1, 4)
    starts, ends = boxes[:, :2], boxes[:, 2:]
    reaches = (ends > 0) & (starts < after.maps.shape[1::-1])
    return (reaches & (ends - starts < _LONGEST_METRES / after.gsd)).all(axis=1)


def _unclear(outlines: np.ndarray, sources: np.ndarray) -> Verdicts:
    """For registered outlines of which the imagery says nothing."""
    count = len(outlines)
    changes = np.full(count, Change.UNCLEAR.value, object)
    return Verdicts(changes, np.full(count, np.nan), outlines, np.full(count, _NOTHING), sources)


def _size(square_metres: np.ndarray, even: float, most: float = 1.5) -> np.ndarray:
    """Log odds: the model misses and invents small roofs more often than large ones."""
    return 1.5 * np.log((square_metres / even).clip(1e-3, most))


def _score_margin(scores: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Log odds of each score against the model's own threshold."""
    return logit(scores.clip(0.01, 0.99)) - logit(np.clip(evidence.threshold, 0.01, 0.99))


def _bareness(outlines: np.ndarray, readings: Readings, after: Evidence) -> np.ndarray:
    """(N,) log odds that no building stands on each registered outline."""
    bare = 1.5 * np.log(_BARE_ROOF / readings.roof.clip(min=0.01))
    return bare + _size(after.square_metres(outlines), _GONE_M2, most=3)


def _solidity(additions: Additions, after: Evidence) -> np.ndarray:
    """(N,) log odds that each addition is a real building, or a real wing."""
    areas, margins = after.square_metres(additions.parts), _score_margin(additions.scores, after)
    roof = after.under(additions.parts).roof
    rimmed = shapely.buffer(shapely.envelope(additions.parts), 2, join_style="mitre")
    cut_by_edge = after.under(rimmed).imaged < 0.99
    buildings = 2 * (margins - _NEW_MARGIN) + _size(areas, _NEW_M2)
    buildings -= _CUT_OUT_PRICE * additions.cut_out
    wings = 3 * np.log((additions.growth / _WING_GROWTH).clip(1e-3, 1.6)) + _size(areas, _WING_M2)
    wings += 10 * (roof - _WING_ROOF) + (margins - 1).clip(max=0.5)
    return np.where(additions.hosts == UNREGISTERED, buildings, wings) - _EDGE_PRICE * cut_by_edge


def _judge_registered(outlines: np.ndarray, now: Readings, gone: np.ndarray) -> Verdicts:
    """Demolished, unchanged or unclear, from the (N,) log odds that each building is `gone`."""
    legible = now.legible >= _LEAST_LEGIBLE
    demolished = legible & (gone >= 0)
    stands = ~demolished & (now.roof >= _STANDING) & (now.imaged >= _LEAST_IMAGED)
    cases = [demolished, stands, legible]
    changes = np.select(
        cases[:2], [Change.DEMOLISHED.value, Change.UNCHANGED.value], Change.UNCLEAR.value
    )
    confidences = np.select(cases, [expit(gone), expit(-gone), expit(gone)], np.nan)
    after = np.where(stands, outlines, np.full(len(outlines), _NOTHING))
    return Verdicts(changes.astype(object), confidences, outlines, after, np.arange(len(outlines)))


def _with_additions(registered: Verdicts, additions: Additions, odds: np.ndarray) -> Verdicts:
    """Join wings to their buildings, and append the other additions, by their (N,) log odds."""
    verdicts = registered[np.arange(len(registered))]
    wings = np.flatnonzero((additions.hosts != UNREGISTERED) & (odds >= 0))
    for wing in wings[np.argsort(odds[wings])]:
        host = additions.hosts[wing]
        if not verdicts.after[host].is_empty:
            verdicts.changes[host] = Change.EXTENDED.value
            verdicts.confidences[host] = expit(odds[wing])
            verdicts.after[host] = _joined(verdicts.after[host], additions.parts[wing])

    listed = (additions.hosts == UNREGISTERED) & (odds >= _DOUBTFUL)
    changes = np.where(odds[listed] >= 0, Change.NEW.value, Change.UNCLEAR.value).astype(object)
    nothing = np.full(len(changes), _NOTHING)
    others = Verdicts(
        changes, expit(odds[listed]), nothing, additions.parts[listed], additions.hosts[listed]
    )
    return Verdicts.join([verdicts, others])


def _joined(building: shapely.Geometry, wing: shapely.Geometry) -> shapely.Geometry:
    """Their union, without the slit that rounding leaves along the wall between them."""
    grown = building | wing.buffer(0.01, join_style="mitre")
    return polygonal(np.array([grown]))[0].simplify(0.02)
