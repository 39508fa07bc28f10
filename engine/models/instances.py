"""Which building each pixel belongs to, from TQR-Net's quads and the building and border maps.

The border map parts the roofs into interiors. An interior goes whole to the quad that claims it,
is divided if several good quads do, and is a building of its own if none does.
"""

import cv2
import numpy as np

_LEAST_ROOF, _LEAST_INTERIOR = 0.4, 0.5
# A quad claims an interior that holds this share of it, or of which it holds this share.
_SHARE_OF_QUAD, _SHARE_OF_INTERIOR = 0.3, 0.5
# To divide an interior with a better quad, a quad needs this share of the better one's score.
_SHARE_OF_BEST_SCORE = 0.5
_QUAD_INSET = 2.0
_INTERIOR_STEPS, _BORDER_STEPS = 6, 4
_LEAST_UNCLAIMED_PIXELS = 60
_KERNELS = [cv2.getStructuringElement(each, (3, 3)) for each in (cv2.MORPH_CROSS, cv2.MORPH_RECT)]
_SUBPIXEL_BITS = 4


def label_roofs(quads: np.ndarray, scores: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """(H, W) uint16: 0 for the ground, 1 to N for the quads' roofs, and higher for the others.

    `quads` are (N, 4, 2) x, y with (N,) `scores`, worst first. `maps` is (2, H, W): the
    probabilities of a roof and of a roof's border.
    """
    building, border = maps
    interior = building * (1 - border) > _LEAST_INTERIOR
    labels = _claim_interiors(interior, _paint(quads, interior.shape), scores)
    _grow(labels, interior, _INTERIOR_STEPS)
    _number_the_rest(labels, interior, first=len(quads) + 1)
    _grow(labels, building > _LEAST_ROOF, _BORDER_STEPS)
    return labels


def _paint(quads: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W) uint16: the number of the last quad that covers each pixel, counted from 1."""
    spokes = quads - quads.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(spokes, axis=2, keepdims=True).clip(min=2 * _QUAD_INSET)
    inset = quads - spokes / lengths * _QUAD_INSET
    # OpenCV puts integer coordinates at pixel centres, half a pixel from ours.
    corners = np.round((inset - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    painted = np.zeros(shape, np.uint16)
    for number, quad in enumerate(corners, start=1):
        cv2.fillConvexPoly(painted, quad, [number], shift=_SUBPIXEL_BITS)
    return painted


def _claim_interiors(interior: np.ndarray, painted: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(H, W) uint16 labels. In an interior that is divided, only the quads' own pixels get one."""
    regions, quads = _regions(interior).ravel(), (painted * interior).ravel()
    # By runs of like pixels along the rows, which leaves far fewer to sort.
    changes = (regions[1:] != regions[:-1]) | (quads[1:] != quads[:-1])
    run_starts = np.append(0, np.flatnonzero(changes) + 1)
    run_lengths = np.diff(run_starts, append=len(regions))
    # A piece is what one interior has in common with one quad, or with none.
    numbers = len(scores) + 1
    keys = regions[run_starts].astype(np.int64) * numbers + quads[run_starts]
    pieces, piece_of_run = np.unique(keys, return_inverse=True)
    sizes = np.bincount(piece_of_run, run_lengths)
    owners = _owners_of_pieces(*np.divmod(pieces, numbers), sizes, scores).astype(np.uint16)
    return np.repeat(owners[piece_of_run], run_lengths).reshape(interior.shape)


def _regions(mask: np.ndarray) -> np.ndarray:
    """(H, W) int32: the connected regions of a boolean mask, numbered from 1."""
    return np.asarray(cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1])


def _owners_of_pieces(
    regions: np.ndarray, quads: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """(K,) the label of each piece, from its interior's number, its quad's and its pixels."""
    region_sizes, quad_sizes = np.bincount(regions, sizes), np.bincount(quads, sizes)
    much_of_quad = sizes >= _SHARE_OF_QUAD * quad_sizes[quads]
    much_of_region = sizes >= _SHARE_OF_INTERIOR * region_sizes[regions]
    strengths = np.append(0, scores)[quads] * (much_of_quad | much_of_region)
    best = np.zeros(len(region_sizes))
    np.maximum.at(best, regions, strengths)
    claims = (strengths > 0) & (strengths >= _SHARE_OF_BEST_SCORE * best[regions])

    claimants = np.zeros(len(region_sizes), int)
    claimants[regions[claims]] = quads[claims]
    divided = np.bincount(regions[claims], minlength=len(region_sizes)) > 1
    return np.where(divided[regions], quads * claims, claimants[regions])


def _number_the_rest(labels: np.ndarray, interior: np.ndarray, first: int) -> None:
    """Give each sizeable interior that has no label a new one, in place."""
    rest = interior & (labels == 0)
    region_of_pixel = _regions(rest)[rest]
    large = np.bincount(region_of_pixel) >= _LEAST_UNCLAIMED_PIXELS
    labels[rest] = np.where(large, first - 1 + np.cumsum(large), 0)[region_of_pixel]


def _grow(labels: np.ndarray, allowed: np.ndarray, steps: int) -> None:
    """Spread the labels over the `allowed` pixels that have none, in place."""
    for step in range(steps):
        free = allowed & (labels == 0)
        cv2.copyTo(cv2.dilate(labels, _KERNELS[step % 2]), free.view(np.uint8), labels)
