"""Give the sample pack's real networks other inputs and outputs, by putting a few nodes around them."""

import onnx
import onnx.parser

_HEADER = '<ir_version: 8, opset_import: ["": 18]>'
MEAN, STD = [104, 117, 124], [57, 58, 59]

# Each graph turns its own kind of input into `crop`, which is ArcFace's 112×112 crop with pixels of 0-255.
_TO_BYTES = "scaled = Mul(x, half)  bytes = Add(scaled, half)"
_RESIZE = 'crop = Resize<mode = "linear", antialias = 1, axes = [2, 3]>(bytes, , , sides)'
_RECOGNISER_INPUTS = {
    "160": ("float[n, 3, 160, 160]", _TO_BYTES, _RESIZE),
    "224, in batches of 2": ("float[2, 3, 224, 224]", _TO_BYTES, _RESIZE),
    "any size": ("float[n, 3, h, w]", _TO_BYTES, _RESIZE),
    "112×96": ("float[n, 3, 112, 96]", _TO_BYTES, 'crop = Pad<mode = "edge">(bytes, margins)'),
    "grey": ("float[n, 1, 112, 112]", _TO_BYTES, "crop = Concat<axis = 1>(bytes, bytes, bytes)"),
    "half precision": (
        "float16[n, 3, 112, 112]",
        "single = Cast<to = 1>(x)  scaled = Mul(single, half)  crop = Add(scaled, half)",
    ),
    "channels last, BGR": (
        "float[n, 112, 112, 3]",
        "scaled = Mul(x, std)  bgr = Add(scaled, mean)  rgb = Gather<axis = 3>(bgr, reverse)",
        "crop = Transpose<perm = [0, 3, 1, 2]>(rgb)",
    ),
}
_CONSTANTS = """
    float half = {127.5}, int64[2] sides = {112, 112}, int64[8] margins = {0, 0, 0, 8, 0, 0, 0, 8},
    int64[3] reverse = {2, 1, 0}, float[3] mean = {104, 117, 124}, float[3] std = {57, 58, 59}
"""

_YUNET_HEAD = """
    first{s} = Slice(score{s}, start, end, start, two)
    cls_{s} = Sqrt(first{s})
    obj_{s} = Sqrt(first{s})
    kps_{s} = Slice(points{s}, start, end, start, two)
    distances{s} = Slice(box{s}, start, end, start, two)
    near{s}, far{s} = Split<axis = 1, num_outputs = 2>(distances{s})
    shift{s} = Sub(far{s}, near{s})
    centres{s} = Mul(shift{s}, one_half)
    sizes{s} = Add(far{s}, near{s})
    log_sizes{s} = Log(sizes{s})
    bbox_{s} = Concat<axis = 1>(centres{s}, log_sizes{s})
"""


def write_recogniser(pack, kind, path):
    """Write the sample recogniser with this kind of input."""
    input_type, *nodes = _RECOGNISER_INPUTS[kind]
    text = f"net ({input_type} x) => (float[n, 128] y) <{_CONSTANTS}> {{ {' '.join(nodes)} }}"
    model = onnx.parser.parse_model(_HEADER + text)
    network = onnx.load(pack / "dlib_resnet.onnx").graph
    for node in network.node:
        node.name = ""  # by its names, it would be taken to scale its own input
    model.graph.node.extend(network.node)
    model.graph.initializer.extend(network.initializer)
    model.graph.output[0].name = network.output[0].name
    onnx.save(model, path)


def write_yunet(pack, side, path):
    """Write the sample detector with YuNet's input and outputs. `side` is a number, or a free dimension."""
    strides, widths = (8, 16, 32), {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}
    cells = {stride: (side // stride) ** 2 if isinstance(side, int) else f"n{stride}" for stride in strides}
    outputs = [f"float[{cells[s]}, {width}] {head}_{s}" for head, width in widths.items() for s in strides]
    text = f"""net (float[1, 3, {side}, {side}] input) => ({", ".join(outputs)}) <
        int64[3] reverse = {{2, 1, 0}}, float centre_value = {{127.5}}, float range = {{128}},
        int64[1] start = {{0}}, int64[1] two = {{2}}, int64[1] end = {{1000000}}, float one_half = {{0.5}}
    > {{
        rgb = Gather<axis = 1>(input, reverse)  centred = Sub(rgb, centre_value)  image = Div(centred, range)
        {"".join(_YUNET_HEAD.format(s=stride) for stride in strides)}
    }}"""
    model = onnx.parser.parse_model(_HEADER + text)
    network = onnx.load(pack / "centerface.onnx").graph
    adapter = list(model.graph.node)
    del model.graph.node[:]
    model.graph.node.extend([*adapter[:3], *network.node, *adapter[3:]])
    model.graph.initializer.extend(network.initializer)
    onnx.save(model, path)


def write_unloadable_network(path, input_shape, width):
    """Write a graph that can be inspected, but that ONNX Runtime refuses."""
    graph = f"net (float[1, {input_shape}] x) => (float[1, {width}] y) {{ y = NoSuchOperator(x) }}"
    onnx.save(onnx.parser.parse_model(_HEADER + graph), path)
