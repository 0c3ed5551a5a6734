"""Opens a graph in ONNX Runtime. Apart from `onnx_graph`, since importing onnx takes half a second."""

import onnxruntime


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """It starts no thread, so it survives a fork."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The optimiser would fuse each sum and norm into an operator that is slower than the two.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
