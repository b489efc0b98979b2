"""Converts a residual network to an int8 `.tflite` file, with two sets of weights.

Run it in this folder, with TensorFlow and `tf_keras`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras import layers


def convert(seed: int) -> bytes:
    tf_keras.backend.clear_session()
    x = tf_keras.Input((12, 3), 1)
    skip = layers.Conv1D(8, 3, padding="same", activation="relu")(x)
    y = layers.ReLU()(layers.Add()([skip, layers.Conv1D(8, 3, padding="same")(skip)]))
    model = tf_keras.Model(x, layers.Dense(3, "softmax")(layers.GlobalMaxPooling1D()(y)))

    random = np.random.default_rng(seed)
    model.set_weights([random.uniform(-0.7, 0.7, w.shape) for w in model.get_weights()])
    rows = random.normal(size=(16, 1, 12, 3)).astype(np.float32)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([row] for row in rows)
    return bytes(converter.convert())


if __name__ == "__main__":
    Path("residual.tflite").write_bytes(convert(0))
    Path("residual_retrained.tflite").write_bytes(convert(1))
