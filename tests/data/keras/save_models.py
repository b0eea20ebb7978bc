"""Saves the models of support/keras_models.py with an older Keras, and what that Keras computes for them.

In tests/, with tensorflow-cpu and either tf-keras or that release of keras installed:

    python -m data.keras.save_models tf_keras
    python -m data.keras.save_models keras

Names of files after that, such as reuse.keras, choose others than the usual ones.
"""

import gzip
import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

from support import keras_models

FILES = {
    2: [
        *("dense.h5", "images.h5", "rare_images.h5", "recurrent.h5", "masks.h5", "mask_routes.h5"),
        *("attention.h5", "attention.keras", "structure.h5", "structure.json", "structure_weights.h5"),
        *("sequential.h5", "sequential.keras", "perceptron.h5", "operations.h5"),
    ],
    3: ["masks.keras", "mask_routes.keras"],
}

keras = importlib.import_module(sys.argv[1])
major, minor = keras_models.release_of(keras)
folder = Path(__file__).with_name(f"{major}.{minor}")
folder.mkdir(exist_ok=True)
for make in keras_models.MODELS:
    names = [
        name for name in sys.argv[2:] or FILES[major] if name.replace("_weights", "").split(".")[0] == make.__name__
    ]
    if not names:
        continue
    model = keras_models.trained(make, keras)
    inputs, outputs = keras_models.reference(model)
    np.savez_compressed(folder / f"{make.__name__}.npz", *outputs, **inputs)
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, name)
            if path.suffix == ".json":
                path.write_text(model.to_json())
            else:
                (model.save_weights if "_weights" in name else model.save)(str(path))
            (folder / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
