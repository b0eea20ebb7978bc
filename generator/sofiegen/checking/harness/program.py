"""What the test and the benchmark share: the model's call, the embedded data, and writing the file."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from sofiegen import readers
from sofiegen.backends.cpp.text import byte_string, include_line, indent, type_name
from sofiegen.backends.session.header import BANNER
from sofiegen.backends.session.interface import Interface
from sofiegen.checking.reference.case import Array
from sofiegen.checking.reference.evaluator import Evaluator
from sofiegen.errors import ModelError
from sofiegen.files import make_rule, own_sources, would_overwrite, write_together
from sofiegen.options import Options
from sofiegen.pipeline import lower_network, model_namespace, read_network
from sofiegen.readers.network import Network

_FOLDER = Path(__file__).parent

_MODEL = """\
{banner}
{include}

{library}
namespace sofie_harness {{

struct Model {{
  using Session = ::{namespace}::Session;
  using Sizes = std::array<std::size_t, {size_count}>;
  using Inputs = std::tuple<{inputs}>;
  using Outputs = std::tuple<{outputs}>;
  static constexpr const char* name = "{namespace}";

  static auto call(const Session& session, [[maybe_unused]] const Sizes& sizes, [[maybe_unused]] const Inputs& inputs,
                   Outputs& outputs) {{
    return session.infer_into({arguments});
  }}
}};

}}  // namespace sofie_harness
"""

_MAIN = """
namespace sofie_harness {{

using namespace std::string_view_literals;
constexpr std::string_view pieces[] = {{
{data}
}};

}}  // namespace sofie_harness

int main(int argc, char** argv) {{
  using namespace sofie_harness;
  return run(sofie_harness::{kind}<sofie_harness::Model>, pieces, argc, argv);
}}
"""


@dataclass(frozen=True)
class Subject:
    """The model that a program is for."""

    network: Network
    interface: Interface
    options: Options

    @property
    def nodes(self) -> list[onnx.NodeProto]:
        """Those that the outputs need, each after those that it reads."""
        return Evaluator(self.network, list(self.interface.graph.outputs)).nodes


def read_subject(model: readers.Source, options: Options) -> Subject:
    namespace = model_namespace(model, options)
    network = read_network(model, options)
    graph = lower_network(network, options)
    return Subject(network, Interface(graph, namespace, network.feature_names), options)


class Data:
    """What `Data` in common.hxx reads back, in the same order."""

    def __init__(self) -> None:
        self.content = bytearray()

    def counts(self, *counts: int) -> None:
        self.content += struct.pack(f"<{len(counts)}Q", *counts)

    def numbers(self, *numbers: float) -> None:
        self.content += struct.pack(f"<{len(numbers)}d", *numbers)

    def array(self, values: Array) -> None:
        self.counts(values.size)
        self.content += values.astype(values.dtype.newbyteorder("<")).tobytes()

    def text(self, text: str) -> None:
        self.array(np.frombuffer(text.encode(errors="replace"), np.uint8))


def program_text(kind: str, interface: Interface, header: str, data: Data) -> str:
    """`kind` names both a file in this folder and the function in it that does the work."""
    library = harness_file(f"{kind}.hxx").replace('#include "common.hxx"\n', harness_file("common.hxx"))
    pieces = "\n".join(indent(f"{piece}sv," for piece in byte_string(bytes(data.content))))
    return model_text(interface, header, library) + _MAIN.format(data=pieces, kind=kind)


def harness_file(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def model_text(interface: Interface, header: str, library: str) -> str:
    """The class `Model`, through which the harness calls any Session, after the header and the harness's own text."""
    values = {size: f"sizes[{number}]" for number, size in enumerate(interface.sizes)}
    values |= {x: f"std::get<{number}>(inputs).data()" for number, x in enumerate(interface.inputs)}
    for number, (y, grows) in enumerate(zip(interface.outputs, interface.grows, strict=True)):
        values[y] = f"std::get<{number}>(outputs){'' if grows else '.data()'}"
    values |= dict.fromkeys(interface.seed, "/*seed=*/0")
    return _MODEL.format(
        banner=BANNER,
        include=include_line(header),
        library=library,
        namespace=interface.namespace,
        size_count=len(interface.sizes),
        inputs=", ".join(f"std::vector<{type_name(x.dtype)}>" for x in interface.graph.inputs.values()),
        outputs=", ".join(interface.output_vectors),
        arguments=", ".join(values[parameter] for parameter in interface.into_parameters),
    )


def write_program(text: str, subject: Subject, path: Path, depfile: Path | None, reference: Path | None = None) -> None:
    read = [*subject.network.files, *filter(None, [reference])]
    if would_overwrite([path, depfile], read):
        raise ModelError("an output would overwrite another, the model or the reference. Give each its own path.")
    contents = {path: text.encode()}
    if depfile:
        contents[depfile] = make_rule(path, [*read, *own_sources(subject.options), *sorted(_FOLDER.glob("*.hxx"))])
    write_together(contents)
