"""The table of targets. Nothing outside a target's own folder asks which one is in use."""

from sofiegen.backends.cpu.target import BLAS, CPU
from sofiegen.backends.device.target import CUDA, SYCL
from sofiegen.backends.target import Target
from sofiegen.errors import ModelError
from sofiegen.options import Options

TARGETS = {target.name: target for target in (CPU, BLAS, SYCL, CUDA)}


def target_for(options: Options) -> Target:
    """Refuses the options that it cannot serve."""
    if options.backend not in TARGETS:
        raise ModelError(f"back end {options.backend!r} is not available. Choose one of {', '.join(TARGETS)}.")
    target = TARGETS[options.backend]
    if options.header_only and not (target.can_be_header_only and options.weights == "embed"):
        raise ModelError("--header-only needs the cpu back end and embedded weights. Leave out one or the other.")
    if options.reproducible and not target.can_be_reproducible:
        raise ModelError("--reproducible cannot fix the order of sums in BLAS or on a device. Use the cpu back end.")
    return target
