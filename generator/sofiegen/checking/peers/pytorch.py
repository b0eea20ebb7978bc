"""PyTorch, on the copy of the file that our reader has found safe to load."""

import io
from collections.abc import Callable, Sequence
from typing import Any

from sofiegen.checking.peers.peer import Peer, Run
from sofiegen.checking.reference.case import Arrays
from sofiegen.readers.pytorch.archive import is_exported_program, members_of, safe_copy

_Function = Callable[[dict[str, Any]], Any]


class PyTorch(Peer):
    title, package, how_to_install = "PyTorch", "torch", 'Run `pip install ".[torch]"` in the checkout.'

    def tensors(self) -> list[str]:
        return self.network.outputs

    def _load(self, outputs: Sequence[str], *, for_speed: bool) -> Run:
        self._refuse_initializers()
        torch, archive = self.tool, safe_copy(self.content)
        torch.set_num_threads(1)
        function = (self._exported if is_exported_program(members_of(archive)) else self._scripted)(io.BytesIO(archive))
        places = {name: self.network.outputs.index(name) for name in outputs}
        # A model may write to its inputs, which only a comparison would mind.
        as_tensor = torch.from_numpy if for_speed else torch.tensor

        def run(inputs: Arrays) -> Arrays:
            with torch.inference_mode():
                results = torch.utils._pytree.tree_leaves(function({name: as_tensor(x) for name, x in inputs.items()}))
            return {name: results[place].numpy() for name, place in places.items()}

        return run

    def _scripted(self, file: io.BytesIO) -> _Function:
        module = self.tool.jit.load(file, map_location="cpu").eval()
        # The exporter drops an input that nothing reads.
        needed = [each.name for each in module.forward.schema.arguments[1:] if not each.has_default_value()]
        unread = {name: self.tool.zeros(1) for name in needed if name not in self.graph.inputs}
        return lambda tensors: module(**tensors, **unread)

    def _exported(self, file: io.BytesIO) -> _Function:
        program = self.tool.export.load(file)
        module = program.module(check_guards=False)
        arguments = [spec.arg for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
        return lambda tensors: module(*(x.value if hasattr(x, "value") else tensors[x.name] for x in arguments))
