"""Evaluating the pretrained ranker's LightGBM trees from their text.

Importing LightGBM imports scikit-learn, which takes a quarter of a small forecast's time. This is
QuickScorer (Lucchese et al., 2015): a split that sends a row right rules out the leaves on its
left, and the row ends in the leftmost leaf that remains.
"""

import numpy as np

MAX_LEAVES = 32  # One bit each.
_ALL = 2**MAX_LEAVES - 1
_NAN_GOES_LEFT, _KNOWS_NAN = 2, 8  # Bits of LightGBM's `decision_type`.
_ROWS = 256  # Scored at once, so that their bits stay in a CPU's cache.


class Trees:
    """Regression trees with numeric splits and at most `MAX_LEAVES` leaves each."""

    def __init__(self, text: str) -> None:
        blocks = text.partition("end of trees")[0].split("\nTree=")[1:]
        self._leaves = np.zeros((len(blocks), MAX_LEAVES))
        splits = np.array(
            [
                (tree, *split)
                for tree, block in enumerate(blocks)
                for split in _read(block, self._leaves[tree])
            ]
        ).reshape(-1, 5)
        tree, feature, kept, kind = splits[:, :4].astype(np.int64).T
        threshold = splits[:, 4]
        # Where training met no NaN, LightGBM reads one as zero.
        nan_right = np.where(kind & _KNOWS_NAN, kind & _NAN_GOES_LEFT == 0, threshold < 0)
        self._tables = []
        for column in np.unique(feature):
            own = feature == column
            edges, rank = np.unique(threshold[own], return_inverse=True)
            # Row n has each tree's leaves that remain for a value above n edges. The last is NaN's.
            table = np.full((len(edges) + 2, len(blocks)), _ALL, dtype=np.uint32)
            np.bitwise_and.at(table, (rank + 1, tree[own]), kept[own].astype(np.uint32))
            np.bitwise_and.accumulate(table[:-1], out=table[:-1])
            own &= nan_right
            np.bitwise_and.at(table[-1], tree[own], kept[own].astype(np.uint32))
            self._tables.append((column, np.append(edges, np.inf), table))

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """What `lightgbm.Booster.predict` gives for (rows, features)."""
        ranks = [(table, edges.searchsorted(rows[:, at])) for at, edges, table in self._tables]
        firsts = MAX_LEAVES * np.arange(len(self._leaves))
        sums = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS):
            part = slice(start, start + _ROWS)
            left = np.full((len(sums[part]), len(firsts)), _ALL, dtype=np.uint32)
            for table, rank in ranks:
                left &= table.take(rank[part], axis=0)
            # The lowest bit alone is a power of two, and a float's exponent says which.
            lowest = ((left & -left).astype(np.float32).view(np.int32) >> 23) - 127
            sums[part] = self._leaves.take(firsts + lowest).sum(axis=1)
        return sums


def _read(block: str, leaves: np.ndarray) -> list[tuple[float, ...]]:
    """Fill in a tree's leaves from left to right, and return its splits.

    Each is a feature, the bits of the leaves that remain on going right, a kind and a threshold.
    """
    fields = {key: line.split() for key, _, line in (x.partition("=") for x in block.splitlines())}
    splits: list[tuple[float, ...]] = []

    def visit(node: int, first: int) -> int:
        if node < 0:
            leaves[first] = float(fields["leaf_value"][~node])
            return first + 1
        middle = visit(int(fields["left_child"][node]), first)
        feature, kind, threshold = (
            float(fields[key][node]) for key in ("split_feature", "decision_type", "threshold")
        )
        splits.append((feature, _ALL - (2**middle - 2**first), kind, threshold))
        return visit(int(fields["right_child"][node]), middle)

    visit(0 if fields["left_child"] else ~0, 0)
    return splits
