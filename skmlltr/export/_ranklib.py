"""RankLib's LambdaMART ensemble."""

import json

from skmlltr.export import _float32
from skmlltr.export._file import File
from skmlltr.export._indicators import described, with_indicators
from skmlltr.export._rewrite import SENTINEL, non_negative, with_stand_ins
from skmlltr.export._trees import Leaf, Model, Node, Split, features_with_missing

# A file of this many nodes nears the 100 MB that the plugins take in one request.
_MOST_COPIED_NODES = 1_000_000


def write(model: Model) -> File:
    _float32.refuse_too_fine(model)
    trees, indicators = with_indicators(model.trees, model.features)
    with_missing = features_with_missing(trees)
    trees = with_stand_ins(model, trees, _MOST_COPIED_NODES)
    trees, shift = non_negative(trees)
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
