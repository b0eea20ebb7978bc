"""What the cpu and blas targets add to the shared passes."""

from sofiegen.backends.cpu.chain_layers import chain_layers
from sofiegen.backends.cpu.pack_weights import pack_weights
from sofiegen.backends.cpu.primitives import PRIMITIVES
from sofiegen.backends.cpu.unfold_convolutions import unfold_convolutions
from sofiegen.passes import TargetPasses

FOR_OWN_KERNELS = TargetPasses(after_fusion=(pack_weights,), primitives=PRIMITIVES, form_chains=chain_layers)
FOR_BLAS = TargetPasses(first=(unfold_convolutions,))
