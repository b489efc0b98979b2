"""Converts small Keras models to `.tflite`, with vectors from LiteRT's reference kernels.

Usage: convert.py FOLDER FORMAT... [NAME...] where a format is f32, f16, dynamic, int8 or 16x8.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

STEPS, FEATURES = 12, 3
FORMATS = ["f32", "f16", "dynamic", "int8", "16x8"]
# The reference kernels lack ELU, and TILE on integers.
WITHOUT_REFERENCE = {"activations", "upsampled", "unet"}
# These have a WHILE, and are converted only with float activations.
LOOPS = {"gru_sequence", "rnn_mean", "lstm_sequence", "gru_bidirectional", "autoencoder"}
# These leave the batch open, as Keras does by default, and some the length too.
OPEN_BATCH = {"wavenet", "atrous_image", "transformer", "squeeze_excite"}
OPEN_TIME = {"open_tcn", "open_same"}


def stack(*layers: Any) -> Callable[[Any], Any]:
    def apply(x: Any) -> Any:
        for layer in layers:
            x = layer(x)
        return x

    return apply


def wavenet(n: Any, x: Any) -> Any:
    x = n.Conv1D(4, 1)(x)
    for rate in (2, 4):
        a, b = (
            n.Conv1D(4, 2, padding="causal", dilation_rate=rate, activation=name)(x)
            for name in ("tanh", "sigmoid")
        )
        x = n.Add()([x, n.Conv1D(4, 1)(n.Multiply()([a, b]))])
    return x


def squeeze_excite(n: Any, x: Any) -> Any:
    x = n.Conv1D(6, 3, padding="same", activation="relu")(x)
    weights = stack(n.GlobalAveragePooling1D(), n.Dense(3, "relu"), n.Dense(6, "sigmoid"))(x)
    return stack(n.Multiply(), n.GlobalMaxPooling1D(), n.Dense(3))([x, weights])


def unet(n: Any, x: Any) -> Any:
    x = n.Conv1D(4, 3, padding="same", activation="relu")(x)
    inner = stack(n.MaxPooling1D(), n.Conv1D(6, 3, padding="same"), n.UpSampling1D())(x)
    return n.Conv1D(2, 3, padding="same")(n.Concatenate()([x, inner]))


def transformer(n: Any, x: Any) -> Any:
    x = n.Dense(4)(x)
    x = n.LayerNormalization()(x + n.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True))
    return n.GlobalAveragePooling1D()(x + stack(n.Dense(8, "relu"), n.Dense(4))(x))


def keras2(n: Any) -> dict[str, Callable[[Any], Any]]:
    each = {"return_sequences": True}
    return {
        "gru_sequence": stack(n.GRU(5, **each), n.Dense(2)),
        "lstm_bidirectional": stack(n.Bidirectional(n.LSTM(4, **each)), n.Dense(2)),
        "rnn_mean": stack(n.SimpleRNN(5, **each), n.GlobalAveragePooling1D(), n.Dense(2)),
        "lstm_stack": stack(n.LSTM(6, **each), n.LSTM(4), n.Dense(3, "softmax")),
        "dilated": stack(
            n.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"),
            n.Conv1D(2, 3, padding="same", dilation_rate=3),
        ),
        "wavenet": lambda x: wavenet(n, x),
        "squeeze_excite": lambda x: squeeze_excite(n, x),
        "open_same": stack(
            n.Conv1D(4, 3, padding="same", dilation_rate=2, activation="relu"),
            n.SeparableConv1D(2, 2, padding="same", dilation_rate=3),
        ),
        "rnn_unrolled": stack(n.SimpleRNN(5, "relu", unroll=True, **each), n.Dense(2)),
    }


def keras3(n: Any) -> dict[str, Callable[[Any], Any]]:
    each = {"return_sequences": True}
    return {
        "lstm_sequence": stack(n.LSTM(5, **each), n.LayerNormalization(), n.Dense(2)),
        "gru_bidirectional": stack(n.Bidirectional(n.GRU(4, **each)), n.GlobalMaxPooling1D()),
        "gru_unrolled": stack(n.GRU(4, unroll=True), n.Dense(2, "sigmoid")),
        "autoencoder": stack(n.LSTM(4), n.RepeatVector(STEPS), n.LSTM(4, **each), n.Dense(3)),
        "separable": stack(
            n.SeparableConv1D(6, 3, strides=2, padding="same", depth_multiplier=2),
            n.BatchNormalization(),
            n.ReLU(6.0),
            n.AveragePooling1D(3, 2, "same"),
            n.Flatten(),
            n.Dense(3, "softmax"),
        ),
        "image": stack(
            n.Reshape((STEPS, FEATURES, 1)),
            n.Conv2D(4, (3, 2), (2, 1), "same", activation="relu"),
            n.DepthwiseConv2D((2, 3), padding="same"),
            n.MaxPooling2D((2, 1)),
            n.UpSampling2D((1, 2), interpolation="bilinear"),
            n.GlobalAveragePooling2D(),
        ),
        "transposed": stack(
            n.Conv1D(4, 4, 2, "same", groups=1, activation="tanh"),
            n.Conv1DTranspose(4, 5, 2, "same", activation="relu"),
            n.Conv1DTranspose(2, 2, 3),
        ),
        "activations": stack(
            *[
                layer
                for name in ["gelu", "elu", "swish", "hard_swish", "leaky_relu", "softplus"]
                for layer in [n.Dense(4, name)]
            ],
            n.PReLU(shared_axes=[1]),
            n.UnitNormalization(),
            n.Activation("log_softmax"),
        ),
        "upsampled": stack(
            n.Conv1D(4, 2, padding="causal", dilation_rate=4, activation="relu"),
            n.Conv1D(4, 3, padding="same", groups=2),
            n.Cropping1D((1, 2)),
            n.UpSampling1D(2),
        ),
        "attention": lambda x: n.GlobalAveragePooling1D()(n.MultiHeadAttention(2, 3)(x, x)),
        "open_tcn": stack(
            n.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"),
            n.BatchNormalization(),
            n.Conv1D(2, 2, padding="causal", dilation_rate=5),
        ),
        "atrous_image": stack(
            n.Reshape((STEPS, FEATURES, 1)),
            n.Conv2D(4, (3, 2), padding="same", dilation_rate=(2, 2), activation="relu"),
            n.DepthwiseConv2D((2, 2), dilation_rate=(3, 1)),
            n.GlobalAveragePooling2D(),
        ),
        "unet": lambda x: unet(n, x),
        "transformer": lambda x: transformer(n, x),
        "lstm_unrolled": stack(n.LSTM(5, unroll=True, **each), n.Dense(2)),
    }


def convert(model: Any, numbers: str, rows: Any) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if numbers != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if numbers == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if numbers in ("int8", "16x8"):
        converter.representative_dataset = lambda: ([row] for row in rows)
    if numbers == "16x8":
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, sets.TFLITE_BUILTINS]
    return bytes(converter.convert())


def vectors(name: str, file: bytes, numbers: str, x: Any) -> dict[str, Any]:
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_REF
    if name in WITHOUT_REFERENCE:
        kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    lite = tf.lite.Interpreter(model_content=file, experimental_op_resolver_type=kernels)
    (given,), (taken,) = lite.get_input_details(), lite.get_output_details()
    lite.resize_tensor_input(given["index"], x.shape)
    lite.allocate_tensors()
    lite.set_tensor(given["index"], x)
    lite.invoke()
    y = lite.get_tensor(taken["index"])

    def tensor(values: Any) -> dict[str, Any]:
        return {"shape": values.shape, "data": [float(f"{v:.7g}") for v in values.flat]}

    # LiteRT rounds each activation, and elman does not.
    share = {"dynamic": 0.02, "int8": 0.05, "16x8": 0.005}.get(numbers)
    return {
        "source": f"TFLiteConverter {tf.__version__}, {numbers}",
        "expect": "import",
        "time_axis": 1,
        **({"output_time_axis": 1} if name == "upsampled" else {}),
        "inputs": {given["name"]: tensor(x)},
        "outputs": {taken["name"]: tensor(y)},
    } | ({"tolerance": round(share * float(np.abs(y).max()), 5)} if share else {})


def main() -> None:
    folder, *words = sys.argv[1:]
    names = set(words) - set(FORMATS)
    for numbers in (word for word in words if word in FORMATS):
        for version, library, models in [(2, tf_keras, keras2), (3, keras, keras3)]:
            for name, layers in models(library.layers).items():
                is_fused = "lstm" in name and "unrolled" not in name
                is_skipped = name in LOOPS or (numbers == "16x8" and is_fused)
                if (numbers in ("int8", "16x8") and is_skipped) or (names and name not in names):
                    continue
                random = np.random.default_rng(1)
                batch = None if name in OPEN_BATCH | OPEN_TIME else 1
                x = library.Input((None if name in OPEN_TIME else STEPS, FEATURES), batch)
                model = library.Model(x, layers(x))
                weights = [random.uniform(-0.7, 0.7, w.shape) for w in model.get_weights()]
                is_variance = ["variance" in w.name for w in model.weights]
                model.set_weights([w + 1.0 * v for w, v in zip(weights, is_variance, strict=True)])
                rows = random.normal(size=(16, 1, STEPS, FEATURES)).astype(np.float32)
                file = convert(model, numbers, rows)
                target = Path(folder, f"keras{version}_{name}_{numbers}")
                target.mkdir(parents=True, exist_ok=True)
                (target / "model.tflite").write_bytes(file)
                expected = vectors(name, file, numbers, rows[0])
                (target / "vectors.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
