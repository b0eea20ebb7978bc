"""The process in which PyTorch runs. Its files are in the current folder."""

import json
from pathlib import Path

from sofiegen.errors import ModelError
from sofiegen.readers.pytorch.conversion import convert

try:
    shapes, types = (json.loads(Path(name).read_text()) for name in ("shapes.json", "types.json"))
    conversion = convert(Path("archive").read_bytes(), shapes, types)
except ModelError as error:
    Path("result.json").write_text(json.dumps({"refusal": str(error)}))
else:
    Path("model.onnx").write_bytes(conversion.exported.SerializeToString())
    Path("result.json").write_text(json.dumps(conversion.as_json()))
