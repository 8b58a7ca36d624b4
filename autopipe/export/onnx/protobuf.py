"""Turn tensors into an ONNX model. What several members of an ensemble compute alike is computed once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from hashlib import sha256
from itertools import count

import numpy as np
import onnx
from onnx import helper, numpy_helper

from autopipe.export.onnx.tensors import CONSTANT, INPUT, Tensor

_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")

Shape = Sequence[str | int | None]


def build_model(inputs: Sequence[Tensor], outputs: Mapping[str, tuple[Tensor, Shape]]) -> onnx.ModelProto:
    """Make a model of the nodes that the outputs depend on."""
    names = {tensor: str(tensor.attributes["name"]) for tensor in inputs}
    # The leading zeros are more than any input's name has, so that none is taken.
    prefix = "0" * (1 + max((len(name) - len(name.lstrip("0")) for name in names.values()), default=0))
    graph = _Graph(names, prefix).build(outputs)
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="autopipe")


class _Graph:
    """Collects the nodes and constants of one graph, and names their results."""

    def __init__(self, inputs: Mapping[Tensor, str], prefix: str) -> None:
        self.names = dict(inputs)
        self.prefix = prefix
        self.numbers = count()
        self.known: dict[Hashable, str] = {}
        self.graph = onnx.GraphProto(name="model")
        self.graph.input.extend(_declared(name, tensor, ["rows"]) for tensor, name in inputs.items())

    def build(self, outputs: Mapping[str, tuple[Tensor, Shape]]) -> onnx.GraphProto:
        for tensor in _in_order(tensor for tensor, _ in outputs.values()):
            if tensor.operator != INPUT:
                self.names[tensor] = self._add(tensor)
        for name, (tensor, shape) in outputs.items():
            self.graph.node.append(helper.make_node("Identity", [self.names[tensor]], [name]))
            self.graph.output.append(_declared(name, tensor, shape))
        return self.graph

    def _add(self, tensor: Tensor) -> str:
        """Add a node unless there is one like it, and give the name of its result."""
        inputs = [self.names[source] for source in tensor.inputs]
        key = tensor.operator, *inputs, *((name, _digest(value)) for name, value in tensor.attributes.items())
        if key in self.known:
            return self.known[key]
        name = self.known[key] = f"{self.prefix}{next(self.numbers)}"
        if tensor.operator == CONSTANT:
            self.graph.initializer.append(numpy_helper.from_array(np.asarray(tensor.attributes["value"]), name))
            return name
        outputs = [f"{name}_values", name] if tensor.operator == "TopK" else [name]  # the tensor is its indices
        domain = _ML if tensor.operator in _ML_OPERATORS else ""
        node = self.graph.node.add(op_type=tensor.operator, input=inputs, output=outputs, domain=domain)
        node.attribute.extend(self._attribute(name, *item) for item in tensor.attributes.items())
        return name

    def _attribute(self, owner: str, name: str, value: object) -> onnx.AttributeProto:
        if isinstance(value, tuple):  # the input and the output of a loop's body
            row, result = value
            body = _Graph({row: f"{owner}_row"}, f"{owner}_").build({f"{owner}_result": (result, [None])})
            body.input[0].type.tensor_type.shape.dim[0].Clear()
            return helper.make_attribute(name, body)
        if isinstance(value, list):  # the helper would check the type of each of a forest's million entries
            return onnx.AttributeProto(name=name, ints=value, type=onnx.AttributeProto.INTS)
        if isinstance(value, np.dtype):
            return helper.make_attribute(name, helper.np_dtype_to_tensor_dtype(value))
        return helper.make_attribute(name, numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value)


def _in_order(outputs: Iterable[Tensor]) -> list[Tensor]:
    """List the tensors that the outputs depend on, each after its inputs."""
    found, waiting = set(), list(outputs)
    while waiting:
        tensor = waiting.pop()
        if tensor not in found:
            found.add(tensor)
            waiting += tensor.inputs
    return sorted(found, key=lambda tensor: tensor.serial)


def _digest(value: object) -> Hashable:
    """Give a small key that is equal for equal attributes."""
    if not isinstance(value, np.ndarray | list):
        return value
    array = np.asarray(value)
    return tuple(array) if array.dtype == object else (array.dtype, array.shape, sha256(array.tobytes()).digest())


def _declared(name: str, tensor: Tensor, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(tensor.dtype), shape)
