"""The models that are raced: real ones from a folder, and others that are made here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.models import forests
from benchmarks.models.chain import write_chain
from benchmarks.models.inputs import Inputs, normal_inputs
from benchmarks.models.kept import kept
from benchmarks.settings import Settings


@dataclass(frozen=True)
class Model:
    name: str
    file: str
    batches: tuple[int, ...] = (1,)
    """The events in a call. A model with a fixed shape has one entry, its own."""
    write: Callable[[Path], object] | None = None
    """None for a real model."""
    sizes: Mapping[str, int] = field(default_factory=dict)
    make_valid: Callable[[Inputs], None] = lambda inputs: None
    """For a model that needs more than normally distributed inputs."""
    measured: tuple[int, ...] = ()
    """The sizes that the model takes from its data, for counting its work."""
    through_infer: bool = True
    """Otherwise it is called through its descriptor, with tensors of any type and outputs made beforehand."""
    tolerance: float = 1e-4
    share_that_may_differ: float = 0.0
    """For a model that rounds or ranks, so that a last bit can change a result."""

    def path(self, settings: Settings) -> Path:
        if self.write:
            return kept(settings.out / "models" / self.file, self.write)
        assert settings.models
        return settings.models / self.file

    def onnx(self, settings: Settings) -> Path:
        path = self.path(settings)
        return kept(path.with_suffix(".onnx"), partial(forests.export, path)) if path.suffix != ".onnx" else path

    def inputs(self, settings: Settings, batch: int) -> Inputs:
        inputs = normal_inputs(self.onnx(settings), batch, self.sizes)
        self.make_valid(inputs)
        return inputs


def _amplify(inputs: Inputs) -> None:
    """Fourteen untrained layers fade a unit signal to an output of zeros, which a wrong kernel could match."""
    inputs["input.1"] *= 3e5


def _unmask(inputs: Inputs) -> None:
    """Masked particles would share one position, and tie as neighbours."""
    inputs["pf_mask"][:] = inputs["sv_mask"][:] = 1


def _give_mass(inputs: Inputs) -> None:
    """Makes the four-momenta physical, as the model takes logarithms of their masses."""
    for name in ("input_4", "input_5", "input_6"):
        inputs[name][..., 3] = np.linalg.norm(inputs[name], axis=-1) + 0.1


def exported(network: str, path: Path, dynamic_batch: bool = True) -> None:
    from benchmarks.models import pytorch  # PyTorch is slow to import, and few models need it.

    pytorch.export(network, path, dynamic_batch)


def xgboost_forest(trees: int, depth: int) -> Model:
    write = partial(forests.train_xgboost, trees, depth)
    return Model(f"XGBoost, {trees} trees of depth {depth}", f"xgboost_{trees}x{depth}.json", (1, 8192), write)


# SOFIE's first benchmark: ten dense layers of width 50, from 100 inputs to 10 outputs.
_LAYER: list[int | str] = [50, "Relu"]
write_experiment = partial(write_chain, 100, [*_LAYER * 9, 10])
EXPERIMENT = Model("dense_10x50", "dense_10x50.onnx", tuple(2**power for power in range(11)), write_experiment)

LINEAR_64 = Model("Linear_64", "rootbench/Linear_64.onnx", (64,))
DENSE = [
    Model("Linear_event", "rootbench/Linear_event.onnx"),
    LINEAR_64,
    Model("superclustering", "cms-RecoHGCal-TICL/superclustering_supercls_v2p1.onnx", (1, 256)),
    Model("duplicateClassifier", "acts-project-acts/duplicateClassifier.onnx", (1, 256)),
    Model("TrkQual", "Mu2e-ArtAnalysis/TrkQual_ANN1_v2.onnx"),
    Model("three_layer_keras", "fastmachinelearning-example-models/three_layer_keras.onnx"),
    Model("higgs_model_dense", "rootbench/higgs_model_dense.onnx"),
    Model("SimpleNN_Alice", "rootbench/SimpleNN_Alice.onnx"),
]

PARTICLE_TRANSFORMER = Model(
    "ParticleTransformer",
    "cms-RecoBTag-Combined/particletransformer_AK4_model.onnx",
    sizes={f"n_input_{number}": length for number, length in enumerate((20, 15, 4) * 2, start=1)},
    make_valid=_give_mass,
    measured=(39 * 38 // 2,),  # The pairs of its particles and vertices.
)
DEEPJET = Model("DeepJet", "cms-RecoBTag-Combined/DeepFlavourV04_12X_training_DeepJet_Run3_122X.onnx")
NETWORKS = [
    Model("Conv_d100_L14_B1", "rootbench/Conv_d100_L14_B1.onnx", make_valid=_amplify),
    Model("Conv3d_d32_L4_B1", "rootbench/Conv3d_d32_L4_B1.onnx"),
    Model("ConvTModel_G4", "rootbench/ConvTModel_G4.onnx"),
    Model("LSTM_d10_L20_h8_B1", "rootbench/LSTM_d10_L20_h8_B1.onnx"),
    Model("TICL", "cms-RecoHGCal-TICL/ticlv4_onnx_energy_id_v0.onnx"),
    Model("DeepDoubleX", "cms-RecoBTag-Combined/DeepDoubleX_102X_V02_BvL.onnx"),
    DEEPJET,
    Model(
        "ParticleNet",
        "cms-RecoBTag-Combined/HLT_ParticleNetAK4_V01_particle-net.onnx",
        sizes={"n_pf": 30, "n_sv": 4},
        make_valid=_unmask,
    ),
    PARTICLE_TRANSFORMER,
]
RESNET = Model("ResNet-18", "resnet18.onnx", write=partial(exported, "ResNet-18", dynamic_batch=False))

XGBOOST = xgboost_forest(500, 6)
LIGHTGBM = Model(
    "LightGBM, 300 trees of 255 leaves", "lightgbm_300x255.txt", (1, 8192), partial(forests.train_lightgbm, 300, 255)
)
