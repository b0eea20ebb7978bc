"""TMVA::Reader, through PyROOT."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sofiegen.checking.peers.peer import Peer, Run
from sofiegen.checking.reference.case import Arrays
from sofiegen.readers.signs import tmva_text
from sofiegen.readers.tmva.document import parse
from sofiegen.readers.tmva.method import Task, read_method

# The loop over rows is C++, as the Reader's users write it. For a row in no category it gives no values.
_EVALUATE = """
#ifndef SOFIEGEN_TMVA_ROWS
#define SOFIEGEN_TMVA_ROWS
#pragma cling optimize(2)
void sofiegen_tmva_rows(TMVA::Reader& reader, bool is_regression, bool is_multiclass, float* event, const float* x,
                        std::size_t rows, std::size_t columns, float* y, std::size_t outputs) {
  const TString name("model");
  for (std::size_t row = 0; row < rows; ++row, x += columns, y += outputs) {
    std::copy_n(x, columns, event);
    if (is_regression || is_multiclass) {
      const auto& values = is_regression ? reader.EvaluateRegression(name) : reader.EvaluateMulticlass(name);
      std::copy_n(values.begin(), std::min(values.size(), outputs), y);
    } else {
      *y = reader.EvaluateMVA(name);
    }
  }
}
#endif
"""


class TmvaReader(Peer):
    title, package = "TMVA::Reader", "ROOT"
    how_to_install = "Install sofiegen in a Python that has ROOT, such as one with conda-forge's `root`."
    called = "from Python, with the loop over events in C++"

    def tensors(self) -> list[str]:
        return ["y"]

    def _load(self, outputs: Sequence[str], *, for_speed: bool) -> Run:
        self._refuse_initializers()
        method, root = read_method(parse(self.content)), self.tool
        root.PyConfig.IgnoreCommandLineOptions = True
        reader = root.TMVA.Reader("!Color:Silent")
        event = np.zeros(len(method.variables) + len(method.spectators), np.float32)
        for column, variable in enumerate((*method.variables, *method.spectators)):
            add = reader.AddVariable if column < len(method.variables) else reader.AddSpectator
            add(variable.expression, event[column:])
        with tempfile.TemporaryDirectory() as folder:  # It opens only plain files whose names end in .xml.
            path = Path(folder, "model.xml")
            path.write_text(tmva_text(self.content).read().lstrip(), encoding="utf-8")
            reader.BookMVA("model", str(path))
        root.gInterpreter.Declare(_EVALUATE)
        evaluate, task = root.sofiegen_tmva_rows, (method.task is Task.REGRESSION, method.task is Task.MULTICLASS)

        def run(inputs: Arrays) -> Arrays:
            x = np.ascontiguousarray(inputs["x"])
            y = np.zeros((len(x), method.outputs), np.float32)
            evaluate(reader, *task, event, x, *x.shape, y, method.outputs)
            return {"y": y}

        return run
