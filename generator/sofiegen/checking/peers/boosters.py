"""XGBoost and LightGBM, and tl2cgen and oneDAL, which convert their models."""

import contextlib
import json
import os
import tempfile
from abc import abstractmethod
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from sofiegen.checking.peers.peer import Peer, Run
from sofiegen.checking.reference.case import Array
from sofiegen.readers import signs
from sofiegen.readers.xgboost.model import stored_missing


class Booster(Peer):
    booster: Any
    """Once loaded, with only the rounds that the flags ask for."""

    def tensors(self) -> list[str]:
        return ["margin", "y"]

    def _load(self, outputs: Sequence[str], *, for_speed: bool) -> Run:
        self._refuse_initializers()
        self._open()
        return lambda inputs: {
            name: self._predict(inputs["x"], name == "margin").reshape(len(inputs["x"]), -1) for name in outputs
        }

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _predict(self, x: Array, margin: bool) -> Any: ...


class XGBoost(Booster):
    title, package, how_to_install = "XGBoost", "xgboost", "Run `pip install xgboost-cpu`."

    def _open(self) -> None:
        if signs.is_xgboost_legacy(self.content):
            self.advice = "XGBoost 3.1 dropped this binary format, so use an earlier one."
        self.tool.set_config(verbosity=0)
        self.booster = self.tool.Booster({"nthread": 1}, model_file=bytearray(self.content))
        self._is_linear = json.loads(self.booster.save_config())["learner"]["gradient_booster"]["name"] == "gblinear"
        self._missing = stored_missing(self.booster.attr("scikit_learn"))
        rounds, best = self.options.rounds, self.booster.attr("best_iteration")
        if rounds is None and best is not None:
            rounds = int(best) + 1
        if isinstance(rounds, int) and not self._is_linear:
            self.booster = self.booster[:rounds]

    def _predict(self, x: Array, margin: bool) -> Any:
        if self._is_linear:
            data = self.tool.DMatrix(x, missing=self._missing, nthread=1)
            return self.booster.predict(data, output_margin=margin, validate_features=False)
        # Unlike a DMatrix, this takes infinities. It is also the quicker call.
        kind = "margin" if margin else "value"
        return self.booster.inplace_predict(x, predict_type=kind, missing=self._missing, validate_features=False)


class LightGbm(Booster):
    title, package, how_to_install = "LightGBM", "lightgbm", "Run `pip install lightgbm`."

    def _open(self) -> None:
        text = self.content.decode("utf-8-sig").replace("\r\n", "\n")
        self.booster = self.tool.Booster(model_str=text)
        if isinstance(self.options.rounds, int):
            self.booster = self.tool.Booster(model_str=self.booster.model_to_string(self.options.rounds))

    def _predict(self, x: Array, margin: bool) -> Any:
        return self.booster.predict(x, raw_score=margin, num_threads=1, verbose=-1)


class Converter(Booster):
    def _trainer(self) -> Booster:
        kind = XGBoost if signs.is_xgboost(self.content) else LightGbm
        trainer = kind(self.path, self.content, self.subject)
        trainer._open()
        return trainer


class Tl2cgen(Converter):
    title, package, how_to_install = "tl2cgen", "tl2cgen", "Run `pip install tl2cgen`."
    loading = "compiling with tl2cgen, which may take minutes (--without tl2cgen)"

    def _open(self) -> None:
        from treelite import frontend

        trainer = self._trainer()
        read = frontend.from_xgboost if isinstance(trainer, XGBoost) else frontend.from_lightgbm
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):  # It prints its log.
            library = Path(folder, "model.so")
            self.tool.export_lib(read(trainer.booster), "gcc", library, params={"parallel_comp": os.cpu_count()})
            self.booster = self.tool.Predictor(library, nthread=1)

    def _predict(self, x: Array, margin: bool) -> Any:
        return self.booster.predict(self.tool.DMatrix(x), pred_margin=margin)


class OneDal(Converter):
    title, package, how_to_install = "oneDAL", "daal4py", "Run `pip install scikit-learn-intelex`."

    def tensors(self) -> list[str]:
        return ["y"]

    def _version(self) -> str:
        return metadata.version("daal")

    def _open(self) -> None:
        self.tool.daalinit(1)
        trainer = self._trainer()
        if isinstance(trainer, XGBoost):
            trainer.booster.set_attr(best_iteration=None)  # It would overrule --rounds.
        self.booster = self.tool.mb.convert_model(trainer.booster)

    def _predict(self, x: Array, margin: bool) -> Any:
        if self.booster.is_regressor_:
            return self.booster.predict(x)
        probabilities = self.booster.predict_proba(x)
        return probabilities[:, 1] if self.graph.outputs["y"].shape[1:] == (1,) else probabilities
