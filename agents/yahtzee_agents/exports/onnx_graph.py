"""A solitaire network's forward pass, as an ONNX graph."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from yahtzee_agents.players.networks.mlp import Mlp, outputs_of
from yahtzee_env.support.arrays import Array

_OPSET = helper.make_opsetid("", 13)  # from 2020, so that old runtimes read it


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, name: str = "", **settings: Any) -> str:
        """Apply an operator to named values and to arrays. Returns the result's name."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **settings))
        return name

    def _constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def _outputs(graph: _Graph, network: Mlp) -> str:
    hidden = "observations"
    for depth, (weight, bias) in enumerate(network.layers):
        linear = graph.add("Gemm", hidden, weight, bias)
        output = graph.add("Mul", linear, graph.add("Sigmoid", linear))
        is_residual = depth and weight.shape[0] == weight.shape[1]
        hidden = graph.add("Add", output, hidden) if is_residual else output
    return graph.add("Gemm", hidden, *network.actor)


def _rolls(graph: _Graph, network: Mlp) -> str:
    """Each observation's roll, found by matching its one-hot dice against every roll's."""
    book, where = network.layout.rulebook, network.layout.slices["dice"]
    shown = book.hands.shown[:, :, None] == np.arange(1, book.rules.faces + 1)
    dice = graph.add("Gather", "observations", np.arange(where.start, where.stop), axis=1)
    agreement = graph.add("MatMul", dice, shown.reshape(len(shown), -1).T.astype(np.float32))
    return graph.add("ArgMax", agreement, axis=1, keepdims=0)


def model_of(network: Mlp, about: dict[str, str]) -> onnx.ModelProto:
    graph, book, width = _Graph(), network.layout.rulebook, len(network.layers[0][0])
    places = graph.add("Gather", outputs_of(book).astype(np.int32), _rolls(graph, network))
    logits = graph.add("GatherElements", _outputs(graph, network), places, axis=1)
    graph.add("Where", "masks", logits, np.array(-np.inf, np.float32), name="logits")
    graph.add("ArgMax", "logits", axis=1, keepdims=0, name="actions")
    inputs = [
        helper.make_tensor_value_info("observations", TensorProto.FLOAT, ["batch", width]),
        helper.make_tensor_value_info("masks", TensorProto.BOOL, ["batch", book.n_actions]),
    ]
    outputs = [
        helper.make_tensor_value_info("actions", TensorProto.INT64, ["batch"]),
        helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", book.n_actions]),
    ]
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        opset_imports=[_OPSET],
        producer_name="yahtzee-env",
    )
    helper.set_model_props(model, about)
    return model
