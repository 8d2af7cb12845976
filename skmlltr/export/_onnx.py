"""An ONNX graph of one TreeEnsembleRegressor."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from skmlltr._version import __version__
from skmlltr.export import _float32
from skmlltr.export._file import File, as_json
from skmlltr.export._trees import Leaf, Model, Node, Split


def write(model: Model) -> File:
    try:
        from onnx import TensorProto, helper
    except ImportError as error:
        raise ImportError(
            "The format 'onnx' needs the onnx package, from skmlltr's extra of that name: "
            "pip install onnx"
        ) from error

    double = bool(_float32.too_fine(model))
    columns = _Columns(model.trees, float if double else _float32.floor).columns
    if double:
        for name in "nodes_values", "target_weights":
            values = columns.pop(name)
            tensor = helper.make_tensor(name, TensorProto.DOUBLE, [len(values)], values)
            columns[f"{name}_as_tensor"] = tensor
    kind = TensorProto.DOUBLE if double else TensorProto.FLOAT
    ml_opset = 3 if double else 1
    width = len(model.features)
    graph = helper.make_graph(
        [
            helper.make_node(
                "TreeEnsembleRegressor",
                ["features"],
                ["column"],
                domain="ai.onnx.ml",
                n_targets=1,
                **columns,
            ),
            helper.make_node("Reshape", ["column", "flat"], ["scores"]),
        ],
        "ranker",
        [helper.make_tensor_value_info("features", kind, ["rows", width])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["rows"])],
        [helper.make_tensor("flat", TensorProto.INT64, [1], [-1])],
    )
    # Left to itself, onnx writes its own versions, which runtimes only read months later.
    proto = helper.make_model(
        graph,
        ir_version=8 if double else 7,
        opset_imports=[helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", ml_opset)],
        producer_name="skmlltr",
        producer_version=__version__,
    )
    categories = {model.features[i]: list(values) for i, values in model.categories.items()}
    helper.set_model_props(
        proto, {"features": as_json(list(model.features)), "categories": as_json(categories)}
    )
    return File(
        proto.SerializeToString(),
        engine_versions=f"ONNX Runtime 1.20 and later (opset 13, ai.onnx.ml {ml_opset})",
        precision="float64" if double else "float32",
        names=model.features,
        missing=[None] * width,
    )


class _Columns:
    """The operator's attributes: parallel lists with an entry for each node or for each leaf."""

    def __init__(self, trees: Sequence[Node], rounded: Callable[[float], float]) -> None:
        self._rounded = rounded
        self.columns: dict[str, Any] = defaultdict(list)
        for number, root in enumerate(trees):
            self._tree = number
            self._start = len(self.columns["nodes_nodeids"])
            self._add(root)

    def _add(self, node: Node) -> int:
        if isinstance(node, Leaf):
            here = self._add_node("LEAF")
            self._append("target", treeids=self._tree, nodeids=here, ids=0, weights=node.value)
            return here
        if isinstance(node, Split):
            threshold = self._rounded(node.threshold)
            tests = [self._add_node("BRANCH_LEQ", node.feature, threshold, node.missing_left)]
        else:
            # A chain of tests that lead to the two children in turn, so nothing is copied. Nested
            # chains of BRANCH_EQ take exponential time to load in ONNX Runtime 1.21 to 1.23.
            # An edge is a code that goes the other way than the code before it.
            edges = sorted(node.codes ^ {code + 1 for code in node.codes})
            tests = [self._add_node("BRANCH_LEQ", node.feature, edge - 0.5) for edge in edges]
        right = self._add(node.right)
        left = self._add(node.left)
        targets = itertools.cycle([left] if isinstance(node, Split) else [right, left])
        for test, otherwise in zip(tests, [*tests[1:], right], strict=True):
            self.columns["nodes_truenodeids"][self._start + test] = next(targets)
            self.columns["nodes_falsenodeids"][self._start + test] = otherwise
        return tests[0]

    def _add_node(
        self, mode: str, feature: int = 0, value: float = 0.0, missing_left: bool = False
    ) -> int:
        here = len(self.columns["nodes_nodeids"]) - self._start
        self._append(
            "nodes",
            treeids=self._tree,
            nodeids=here,
            modes=mode,
            featureids=feature,
            values=value,
            missing_value_tracks_true=int(missing_left),
            truenodeids=0,
            falsenodeids=0,
        )
        return here

    def _append(self, prefix: str, **entries: object) -> None:
        for name, entry in entries.items():
            self.columns[f"{prefix}_{name}"].append(entry)
