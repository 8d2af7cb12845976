"""RankLib's LambdaMART ensemble."""

import json
from collections.abc import Sequence

from skmlltr.export import _float32
from skmlltr.export._file import File
from skmlltr.export._indicators import described, with_indicators
from skmlltr.export._rewrite import (
    LARGEST_PRESENT,
    SENTINEL,
    non_negative,
    refuse_values_near_sentinel,
)
from skmlltr.export._trees import Leaf, Model, Node, Split, check_depth, features_with_missing, walk

# A file of this many nodes nears the 100 MB that the plugins take in one request.
_MOST_COPIED_NODES = 1_000_000


def write(model: Model) -> File:
    _float32.refuse_too_fine(model)
    trees, indicators = with_indicators(model.trees, model.features)
    with_missing = features_with_missing(trees)
    refuse_values_near_sentinel(model, trees)
    trees, shift = non_negative(_with_sentinel_tests(trees, with_missing))
    lines = [
        "## LambdaMART",
        "<ensemble>",
        *(
            f'<tree id="{number}" weight="1.0"><split>{_node(tree)}</split></tree>'
            for number, tree in enumerate(trees, start=1)
        ),
        "</ensemble>\n",
    ]
    return File(
        "\n".join(lines).encode(),
        engine_versions="RankLib 2, and model/ranklib in the OpenSearch and o19s plugins",
        precision="float32",
        names=model.features,
        missing=[SENTINEL if j in with_missing else 0.0 for j in range(len(model.features))],
        score_shift=shift,
        extra={"indicators": described(model, indicators)},
    )


def _with_sentinel_tests(trees: Sequence[Node], with_missing: set[int]) -> list[Node]:
    """`SENTINEL` always goes right. Where it should go left, a further split sends it back."""
    nodes_left = sum(1 for _ in walk(trees)) + _MOST_COPIED_NODES - len(trees)

    def count_split(depth: int) -> None:
        """Stop as soon as the trees are too large, since copies can multiply along a path."""
        nonlocal nodes_left
        check_depth(depth + 1)
        nodes_left -= 2
        if nodes_left < 0:
            raise ValueError(
                "the engine cannot test for missing values, and spelling them out would add over "
                f"{_MOST_COPIED_NODES:,} nodes. Train fewer or smaller trees, fill in those "
                "values, or use another format."
            )

    def rewrite(node: Node, is_missing: dict[int, bool], depth: int) -> Node:
        if not isinstance(node, Split):
            return node
        feature = node.feature
        if is_missing.get(feature):
            return rewrite(node.left if node.missing_left else node.right, is_missing, depth)
        count_split(depth)
        if feature not in with_missing or feature in is_missing:
            left = rewrite(node.left, is_missing, depth + 1)
            return node._replace(left=left, right=rewrite(node.right, is_missing, depth + 1))
        present = is_missing | {feature: False}
        left = rewrite(node.left, present, depth + 1)
        if node.missing_left:
            count_split(depth + 1)
            large = rewrite(node.right, present, depth + 2)
            missing = rewrite(node.left, is_missing | {feature: True}, depth + 2)
            right: Node = Split(feature, LARGEST_PRESENT, False, large, missing)
        else:
            right = rewrite(node.right, is_missing, depth + 1)
        return Split(feature, min(node.threshold, LARGEST_PRESENT), False, left, right)

    return [rewrite(tree, {}, 0) for tree in trees]


def _node(node: Node) -> str:
    # RankLib finds children by position, so there may be no space between tags.
    if isinstance(node, Leaf):
        return f"<output>{node.value!r}</output>"
    assert isinstance(node, Split)
    threshold = json.dumps(_float32.floor(node.threshold))  # Spells infinity as Java reads it.
    return (
        f"<feature>{node.feature + 1}</feature><threshold>{threshold}</threshold>"
        f'<split pos="left">{_node(node.left)}</split>'
        f'<split pos="right">{_node(node.right)}</split>'
    )
