"""Making neighbours share their walls, vertex for vertex, so that no two outlines overlap.

1. Neighbours that are almost parallel are turned until they are.
2. Walls that face each other closely, or go on where another ends, are put on one line.
3. Where outlines still overlap, the better one keeps the ground. Each gets a vertex wherever a
   neighbour's corner meets its wall.

The first two steps keep right angles. Lengths are in pixels of about 0.3 m.
"""

from collections.abc import Callable, Iterator

import numpy as np
import shapely

from rooftrace.engine.outlines.buildings import Buildings
from rooftrace.engine.outlines.geometry import (
    group_numbers,
    largest_parts,
    nearby_pairs,
    polygonal,
    prepared,
)
from rooftrace.engine.outlines.rings import Rings, corners_between, unit

# How far a corner may move when its building turns, and when its wall joins another.
_TURN_REACH, _FACING_REACH, _FLUSH_REACH = 2.0, 2.0, 2.5
_MOST_TURN = np.radians(10)
_MOST_WALL_TURN = np.radians(20)
_CORNER_REACH = 6.0
# Nearer vertices become one. It is many times the rounding of OpenStreetMap's coordinates.
_WELD = 1.2
_HAIR = 0.05
_WIDEST_GAP = 1.5
_LEAST_KEPT_SHARE = 0.5
_BATCH = 4000


def share_walls(found: Buildings, frame: shapely.Polygon) -> np.ndarray:
    """(N,) polygons that do not overlap, and have the same vertices wherever they touch.

    That holds for any choice among them too, such as a threshold's. They are cut to `frame`, the
    imagery's edge. One that loses most of its area to better ones comes back empty.
    """
    outlines = found.outlines.copy()
    for batch, pairs in _batches(outlines, _FACING_REACH):
        outlines[batch] = _aligned(outlines[batch], pairs, found.scores[batch] ** 2, frame)
    # Welding moves both outlines of a pair.
    for batch, pairs in _batches(outlines, 2 * _WELD):
        touching = batch[np.unique(pairs)]
        best_first = touching[np.argsort(-found.scores[touching], kind="stable")]
        outlines[best_first] = _without_overlaps(outlines[best_first])
    return outlines


def fit_against(
    outline: shapely.Polygon, neighbours: np.ndarray, frame: shapely.Polygon
) -> shapely.Polygon:
    """The outline with its walls on those of (N,) neighbours, which stay as they are.

    It is cut to `frame`, the imagery's edge, and may come back empty.
    """
    parts = shapely.get_parts(neighbours[shapely.dwithin(neighbours, outline, _FACING_REACH)])
    trust = np.append(1, np.full(len(parts), np.inf))
    outlines = np.append(outline, parts)
    aligned = _aligned(outlines, _neighbours(outlines, _FACING_REACH), trust, frame)
    rest = aligned[0] - shapely.union_all(parts)
    # Opening it removes the slivers that are left between neighbours.
    body = rest.buffer(-_WELD, join_style="mitre").buffer(_WELD, join_style="mitre")
    return largest_parts(np.array([body.simplify(_WELD / 2)]))[0]


def _batches(outlines: np.ndarray, reach: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Indices in batches of whole blocks, and each batch's own `_neighbours`.

    No block comes within `reach` of another, so they can be done apart, which keeps memory flat.
    """
    if not len(outlines):
        return
    pairs = _neighbours(outlines, reach)
    blocks = group_numbers(len(outlines), *pairs)
    batch_of = (np.cumsum(np.bincount(blocks)) // _BATCH)[blocks]
    for number in np.unique(batch_of):
        batch = np.flatnonzero(batch_of == number)
        yield batch, np.searchsorted(batch, pairs[:, batch_of[pairs[0]] == number])


def _neighbours(outlines: np.ndarray, reach: float) -> np.ndarray:
    """(2, K) indices of the pairs that come within `reach`, each once."""
    boxes = shapely.box(*(shapely.bounds(outlines) + np.array([-1, -1, 1, 1]) * reach / 2).T)
    pairs = nearby_pairs(boxes)
    return pairs[:, shapely.dwithin(*outlines[pairs], reach)]


def _aligned(
    outlines: np.ndarray, pairs: np.ndarray, trust: np.ndarray, frame: shapely.Polygon
) -> np.ndarray:
    """The first two steps, and the cut to `frame`.

    Small outlines follow large ones, and those with more `trust`. Infinite trust never moves.
    """
    # What lies beyond the frame is one more neighbour, so that a cut roof ends right at the edge.
    beyond = frame.buffer(10, join_style="mitre") - frame
    rings, trust = Rings.of(np.append(outlines, beyond)), np.append(trust, np.inf)
    rings = _turn_parallel(rings, pairs, trust)
    at_edge = np.flatnonzero(~shapely.contains(prepared(frame.buffer(-_FACING_REACH)), outlines))
    with_frame = np.stack([at_edge, np.full(len(at_edge), len(outlines))])
    # An outline's own walls join too, which removes the smallest steps.
    with_itself = np.tile(np.arange(len(outlines)), (2, 1))
    pairs = np.hstack([pairs, with_frame, with_itself])
    rings = _align_walls(rings, pairs, trust)
    aligned = polygonal(rings.polygons(len(trust))[:-1])
    cut = ~shapely.covers(prepared(frame), aligned)
    aligned[cut] = polygonal(aligned[cut] & frame)
    return shapely.simplify(largest_parts(aligned), _WELD)


def _turn_parallel(rings: Rings, pairs: np.ndarray, trust: np.ndarray) -> Rings:
    """Each polygon turned about its centre to a common direction with neighbours that are close."""
    outer = np.flatnonzero(np.diff(rings.owners, prepend=-1))
    owner = rings.owners[rings.ring_of_point]
    lengths = np.abs(rings.sides)
    angles = np.angle(rings.sides[rings.largest(lengths)[outer]])
    spokes = rings.points - rings.centres[outer][owner]
    radii = np.abs(spokes[rings.largest(np.abs(spokes))[outer]])
    limits = np.minimum(_TURN_REACH / radii, _MOST_TURN) * np.isfinite(trust)

    def turn(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return (end - start + np.pi / 4) % (np.pi / 2) - np.pi / 4

    angle_of, limit_of = angles.tolist(), limits.tolist()

    def may_follow(member: int, leader: int) -> bool:
        return abs(turn(angle_of[member], angle_of[leader])) <= limit_of[member]

    closest_first = np.argsort(np.abs(turn(*angles[pairs])), kind="stable")
    weights = radii * trust
    leaders = _choose_leaders(pairs[:, closest_first], weights, may_follow)
    turns = turn(angles, angles[leaders])
    turns -= _group_means(turns, leaders, weights)
    return rings.at(rings.points + spokes * (np.exp(1j * turns) - 1)[owner])


def _align_walls(rings: Rings, pairs: np.ndarray, trust: np.ndarray) -> Rings:
    """Each wall moved onto a common line with the walls that are close."""
    starts, ends = rings.points, rings.points[rings.following]
    directions = unit(rings.sides)
    start_of, end_of, direction_of = starts.tolist(), ends.tolist(), directions.tolist()
    owner = rings.owners[rings.ring_of_point]
    reach_of = (max(_FACING_REACH, _FLUSH_REACH) * np.isfinite(trust)[owner]).tolist()

    def may_follow(member: int, leader: int) -> bool:
        origin, direction = start_of[leader], direction_of[leader]
        start, end = (start_of[member] - origin) / direction, (end_of[member] - origin) / direction
        return max(abs(start.imag), abs(end.imag)) <= reach_of[member]

    weights = np.abs(rings.sides).clip(min=1e-9) * trust[owner]
    leaders = _choose_leaders(_matching_walls(rings, pairs), weights, may_follow)
    origins, directions = starts[leaders], directions[leaders]
    offsets = (((starts + ends) / 2 - origins) / directions).imag
    origins = origins + 1j * directions * _group_means(offsets, leaders, weights)
    return corners_between(rings.at(origins), directions, starts, _CORNER_REACH)


def _wall_pairs(rings: Rings, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices that pair each wall of a polygon with each wall of its neighbour."""
    counts = np.bincount(rings.owners, rings.counts).astype(int)
    starts, (first, second) = np.cumsum(counts) - counts, pairs
    sizes = counts[first] * counts[second]
    within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    i, j = np.divmod(within, np.repeat(counts[second], sizes))
    return i + np.repeat(starts[first], sizes), j + np.repeat(starts[second], sizes)


def _matching_walls(rings: Rings, pairs: np.ndarray) -> np.ndarray:
    """(2, K) indices of walls that belong on one line, those with the longest contact first."""
    starts, ends = rings.points, rings.points[rings.following]
    lengths, directions = np.abs(rings.sides), unit(rings.sides)
    i, j = _wall_pairs(rings, pairs)
    middles = (starts + ends) / 2
    near = np.abs(middles[i] - middles[j]) <= (lengths[i] + lengths[j]) / 2 + _FACING_REACH
    i, j = i[near & (i < j)], j[near & (i < j)]
    sines = np.abs((directions[i] * directions[j].conj()).imag)
    parallel = sines < np.sin(_MOST_WALL_TURN)
    i, j, sines = i[parallel], j[parallel], sines[parallel]
    longer, shorter = np.where(lengths[i] >= lengths[j], (i, j), (j, i))

    # The shorter wall's ends, along and across the longer one.
    start, end = (np.stack([starts[shorter], ends[shorter]]) - starts[longer]) / directions[longer]
    contact = np.maximum(start.real, end.real).clip(max=lengths[longer])
    contact -= np.minimum(start.real, end.real).clip(min=0)
    apart = np.maximum(np.abs(start.imag), np.abs(end.imag))
    facing = (end.real < start.real) & (contact > _FACING_REACH) & (apart <= _FACING_REACH)
    facing &= rings.owners[rings.ring_of_point[i]] != rings.owners[rings.ring_of_point[j]]
    flush = (end.real > start.real) & (np.abs(contact) <= _FACING_REACH) & (apart <= _FLUSH_REACH)
    chosen = np.flatnonzero(facing | (flush & (sines < 1e-6)))
    return np.stack([longer, shorter])[:, chosen[np.argsort(-contact[chosen], kind="stable")]]


def _choose_leaders(
    links: np.ndarray, weights: np.ndarray, may_follow: Callable[[int, int], bool]
) -> np.ndarray:
    """(N,) the item that each item is to follow, which may be itself.

    Each of (2, K) `links` in turn joins two groups, if every member of one may follow the other's
    leader. So a long chain of small differences cannot drag its far end away.
    """
    leaders, weight_of = list(range(len(weights))), weights.tolist()
    groups: dict[int, list[int]] = {}
    for first, second in zip(*links.tolist(), strict=True):
        light, heavy = leaders[first], leaders[second]
        if light == heavy:
            continue
        if weight_of[light] > weight_of[heavy]:
            light, heavy = heavy, light
        for follower, leader in ((light, heavy), (heavy, light)):
            members = groups.get(follower, [follower])
            if all(may_follow(member, leader) for member in members):
                for member in members:
                    leaders[member] = leader
                groups.setdefault(leader, [leader]).extend(members)
                break
    return np.array(leaders, int)


def _group_means(values: np.ndarray, leaders: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(N,) the weighted mean of the values of all that follow each item's leader."""
    weights = weights.clip(1e-9, 1e30)
    return np.bincount(leaders, values * weights)[leaders] / np.bincount(leaders, weights)[leaders]


def _without_overlaps(outlines: np.ndarray) -> np.ndarray:
    """A valid coverage, in which the earlier of two outlines keeps the ground that they share."""
    if not len(outlines):
        return outlines
    cleaned = shapely.coverage_clean(
        outlines, gap_width=_WIDEST_GAP, snapping_distance=_WELD, merge_strategy="min_index"
    )
    cleaned = largest_parts(polygonal(cleaned))
    cleaned[shapely.area(cleaned) < _LEAST_KEPT_SHARE * shapely.area(outlines)] = shapely.Polygon()
    return _mended(cleaned)


def _mended(outlines: np.ndarray) -> np.ndarray:
    """Cleaning leaves about one outline in 10,000 with a wall that misses a neighbour's vertex."""
    faulty = ~shapely.is_empty(shapely.coverage_invalid_edges(outlines, gap_width=_HAIR))
    for index in np.flatnonzero(faulty):
        near = shapely.dwithin(outlines, outlines[index], _HAIR)
        near[index] = False
        others = shapely.geometrycollections(outlines[near])
        outlines[index] = shapely.snap(outlines[index], others, _HAIR)
    return outlines
