"""The contours of all the regions in a picture of labels, traced in one pass."""

import cv2
import numpy as np

from rooftrace.engine.outlines.rings import Rings, as_complex, unit
from rooftrace.engine.outlines.walls import evenly_spaced

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
# In px², within the traced line. A smaller hole is a skylight or noise, not a courtyard.
_LEAST_REGION, _LEAST_COURTYARD = 4, 300
# The traced line runs through the centres of the pixels behind the outermost ones.
_TRACED_DEPTH = 1.5


def trace_labels(labels: np.ndarray) -> tuple[Rings, np.ndarray]:
    """Evenly spaced contours of each label's largest region, and the (N,) labels that have one.

    `labels` is (H, W) uint16, with 0 for the ground. Parts under 3 px wide are left out.
    """
    # Without their outermost pixels, regions that touch come apart.
    lowest = cv2.erode(labels, _CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=[0])
    inner = (lowest == cv2.dilate(labels, _CROSS)) & (labels > 0)
    lines, tree = cv2.findContours(inner.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(line) for line in lines])
    if not (areas >= _LEAST_REGION).any():
        nothing = np.zeros(0, int)
        return Rings(np.zeros(0, complex), nothing, nothing), nothing
    columns, rows = np.array([line[0, 0] for line in lines]).T
    label_of_line, parents = labels[rows, columns], tree[0, :, 3]

    outer = np.flatnonzero((parents < 0) & (areas >= _LEAST_REGION))
    outer = outer[np.argsort(-areas[outer], kind="stable")]
    numbers, largest = np.unique(label_of_line[outer], return_index=True)
    holes = np.flatnonzero(np.isin(parents, outer[largest]) & (areas >= _LEAST_COURTYARD))
    chosen = np.concatenate([outer[largest], holes])
    chosen = chosen[np.argsort(label_of_line[chosen], kind="stable")]

    # OpenCV goes round the other way, and puts integer coordinates at pixel centres.
    points = np.concatenate([lines[index][::-1, 0] for index in chosen]) + 0.5
    counts = np.array([len(lines[index]) for index in chosen])
    owners = np.searchsorted(numbers, label_of_line[chosen])
    return _moved_to_the_edge(evenly_spaced(Rings(as_complex(points), counts, owners))), numbers


def _moved_to_the_edge(contours: Rings) -> Rings:
    outwards = -1j * unit(contours.sides + contours.sides[contours.preceding])
    # The depth is counted along a row or a column, so it is less across a slanted wall.
    depths = _TRACED_DEPTH * np.maximum(np.abs(outwards.real), np.abs(outwards.imag))
    return contours.at(contours.points + outwards * depths)
