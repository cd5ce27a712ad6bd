"""Plane geometry on rings: (k, 2) arrays of vertices, in coordinates where the first pixel's center is (0, 0)."""

import numpy as np

from augfit.core.types import FloatArray


def _get_successors(values: FloatArray) -> FloatArray:
    """Return each vertex's successor in its ring. On short arrays this is several times as fast as np.roll."""
    return np.concatenate([values[1:], values[:1]])


def compute_area(ring: FloatArray) -> float:
    """Return the area by the shoelace formula."""
    successors = _get_successors(ring)
    return abs(float(ring[:, 0] @ successors[:, 1] - ring[:, 1] @ successors[:, 0])) / 2


def clip_rings(rings: list[FloatArray], size: tuple[int, int]) -> list[FloatArray]:
    """Return the parts of `rings` inside an image of `size` (height, width). A ring inside it is returned as it is."""
    if not rings:
        return []
    vertices = np.concatenate(rings)
    is_outside = ((vertices < -0.5) | (vertices > np.subtract(size[::-1], 0.5))).any(1)
    ring_indices = np.arange(len(rings)).repeat([len(ring) for ring in rings])
    cut_indices = set(ring_indices[is_outside].tolist())
    return [_clip_ring(ring, size) if index in cut_indices else ring for index, ring in enumerate(rings)]


def _clip_ring(ring: FloatArray, size: tuple[int, int]) -> FloatArray:
    """The Sutherland-Hodgman algorithm."""
    for axis, side in enumerate(size[::-1]):
        for sign, edge in ((1, -0.5), (-1, side - 0.5)):
            depths = sign * (ring[:, axis] - edge)
            if (depths >= 0).all():
                continue
            next_vertices, next_depths = _get_successors(ring), _get_successors(depths)
            crosses_edge = depths * next_depths < 0
            fractions = depths / np.where(crosses_edge, depths - next_depths, 1)
            crossings = ring + (next_vertices - ring) * fractions[:, None]
            ring = np.stack([ring, crossings], 1)[np.stack([depths >= 0, crosses_edge], 1)]
    return ring


def subdivide_ring(ring: FloatArray, max_edge_length: float) -> FloatArray:
    """Return `ring` with extra vertices along its long edges, so that a warp can bend them."""
    edges = _get_successors(ring) - ring
    piece_counts = np.ceil(np.linalg.norm(edges, axis=1) / max_edge_length).astype(int).clip(1)
    edge_indices = np.arange(len(ring)).repeat(piece_counts)
    piece_indices = np.arange(len(edge_indices)) - (piece_counts.cumsum() - piece_counts)[edge_indices]
    fractions = piece_indices / piece_counts[edge_indices]
    subdivided: FloatArray = ring[edge_indices] + edges[edge_indices] * fractions[:, None]
    return subdivided


def fit_rectangles(corners: FloatArray) -> FloatArray:
    """Return the rectangles (n, 4, 2) around quadrilaterals, along their first edges and in their corner order."""
    directions = corners[:, 1] - corners[:, 0] + corners[:, 2] - corners[:, 3]
    angles = np.arctan2(directions[:, 1], directions[:, 0])
    cosines, sines = np.cos(angles), np.sin(angles)
    rotations = np.stack([cosines, -sines, sines, cosines], 1).reshape(-1, 2, 2)
    aligned = corners @ rotations
    lows, highs = aligned.min(1, keepdims=True), aligned.max(1, keepdims=True)
    is_high = np.tile([[False, False], [True, False], [True, True], [False, True]], (len(corners), 1, 1))
    is_counterclockwise = aligned[:, 2:, 1].sum(1) < aligned[:, :2, 1].sum(1)
    is_high[:, :, 1] ^= is_counterclockwise[:, None]
    rectangles: FloatArray = np.where(is_high, highs, lows) @ rotations.transpose(0, 2, 1)
    return rectangles
