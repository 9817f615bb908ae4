"""The cross-encoder ms-marco-MiniLM-L6-v2 in 8 bits, on one thread of ONNX Runtime.

Its graph is built here from the published weights, which spares the benchmarks a dependency on PyTorch.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

REPOSITORY = "cross-encoder/ms-marco-MiniLM-L6-v2"
REVISION = "233902d25c440f23af6f7d6e94d2946bac0bee0a"
READ_TOKENS = 160  # of the query and the passage together
_READ_CHARACTERS = 16 * READ_TOKENS

# The example of the model card, with the logits that it prints.
CARD_QUERY = "How many people live in Berlin?"
CARD_LOGITS = {
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.": 8.607138,
    "Berlin is well known for its museums.": -4.320078,
}
_QUANTISATION_ERROR = 0.5  # allowed in those logits


class CrossEncoder:
    """Creating one fetches the weights if need be, and fails unless it reproduces the model card's example."""

    def __init__(self) -> None:
        from onnxruntime.quantization import quantize_dynamic
        from safetensors.numpy import load_file

        config, tokeniser, weights = (
            Path(hf_hub_download(REPOSITORY, name, revision=REVISION))
            for name in ("config.json", "tokenizer.json", "model.safetensors")
        )
        self._tokeniser = Tokenizer.from_file(tokeniser).compile()
        model = _BertGraph(json.loads(config.read_bytes()), load_file(weights)).model()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            # Without the reduced range, sums of products saturate on processors that lack VNNI.
            quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        for passage, expected in CARD_LOGITS.items():
            if not abs((logit := self.logit(CARD_QUERY, passage)) - expected) <= _QUANTISATION_ERROR:
                raise RuntimeError(f"{REPOSITORY} gives {logit:.2f} for {passage!r}, but its card says {expected:.2f}")

    def logit(self, query: str, passage: str) -> float:
        """Score one pair. In a batch, a quantised model's result would depend on the other pairs."""
        pair = (query, passage[:_READ_CHARACTERS])
        tokens = self._tokeniser.encode(pair, padding=None, truncation=Truncation(READ_TOKENS))
        inputs = {"ids": np.array(tokens.ids, np.int64), "segments": np.array(tokens.type_ids, np.int64)}
        return self._session.run(None, inputs)[0].item()


class _BertGraph:
    """BertForSequenceClassification for one unpadded sequence. Each step adds nodes and returns its output's name."""

    def __init__(self, config: Mapping, weights: Mapping[str, np.ndarray]) -> None:
        self._config, self._weights = config, weights
        self._nodes, self._constants = [], []

    def model(self):
        from onnx import TensorProto, helper

        hidden = self._embeddings("bert.embeddings")
        for layer in range(self._config["num_hidden_layers"]):
            hidden = self._layer(f"bert.encoder.layer.{layer}", hidden)
        first_token = self._node("Gather", hidden, np.array([0]))
        logit = self._linear("classifier", self._node("Tanh", self._linear("bert.pooler.dense", first_token)))
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["tokens"]) for name in ("ids", "segments")]
        output = helper.make_tensor_value_info(logit, TensorProto.FLOAT, [1, 1])
        graph = helper.make_graph(self._nodes, "bert", inputs, [output], self._constants)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])

    def _embeddings(self, name: str) -> str:
        words = self._node("Gather", self._weights[f"{name}.word_embeddings.weight"], "ids")
        segments = self._node("Gather", self._weights[f"{name}.token_type_embeddings.weight"], "segments")
        length = self._node("Shape", "ids")
        positions = self._node("Slice", self._weights[f"{name}.position_embeddings.weight"], np.array([0]), length)
        return self._add_and_normalise(name, self._node("Add", words, segments), positions)

    def _layer(self, name: str, hidden: str) -> str:
        attended = self._linear(f"{name}.attention.output.dense", self._attention(f"{name}.attention.self", hidden))
        hidden = self._add_and_normalise(f"{name}.attention.output", attended, hidden)
        widened = self._node("Gelu", self._linear(f"{name}.intermediate.dense", hidden))
        return self._add_and_normalise(f"{name}.output", self._linear(f"{name}.output.dense", widened), hidden)

    def _attention(self, name: str, hidden: str) -> str:
        heads, width = self._config["num_attention_heads"], self._config["hidden_size"]

        def by_head(part: str, axes: list[int]) -> str:
            split = self._node("Reshape", self._linear(f"{name}.{part}", hidden), np.array([-1, heads, width // heads]))
            return self._node("Transpose", split, perm=axes)

        products = self._node("MatMul", by_head("query", [1, 0, 2]), by_head("key", [1, 2, 0]))
        shares = self._node("Softmax", self._node("Mul", products, np.array((width // heads) ** -0.5, np.float32)))
        mixed = self._node("MatMul", shares, by_head("value", [1, 0, 2]))
        return self._node("Reshape", self._node("Transpose", mixed, perm=[1, 0, 2]), np.array([-1, width]))

    def _linear(self, name: str, rows: str) -> str:
        product = self._node("MatMul", rows, self._weights[f"{name}.weight"].T)
        return self._node("Add", product, self._weights[f"{name}.bias"])

    def _add_and_normalise(self, name: str, first: str, second: str) -> str:
        scale, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        total = self._node("Add", first, second)
        return self._node("LayerNormalization", total, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _node(self, operator: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        """An input is the name of an earlier output, or a constant."""
        from onnx import helper, numpy_helper

        output = f"{operator}{len(self._nodes)}"
        names = [given if isinstance(given, str) else f"{output}.{at}" for at, given in enumerate(inputs)]
        for name, given in zip(names, inputs, strict=True):
            if isinstance(given, np.ndarray):
                self._constants.append(numpy_helper.from_array(given, name))
        self._nodes.append(helper.make_node(operator, names, [output], output, **attributes))
        return output
