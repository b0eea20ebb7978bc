"""Fourier transforms against NumPy, and the windows and mel scale against ONNX Runtime."""

import numpy as np
import pytest

import sofiegen
from support.models import Builder, assert_close, check, random_inputs


def pairs(z):
    return np.stack([z.real, z.imag], -1).astype("f")


@pytest.mark.all
def test_transforms_that_crop_pad_and_split():
    b = Builder()
    real, both = b.input("real", ["N", "L", 1]), b.input("both", ["N", "L", 2])
    model = b.model(
        b.DFT(real, onesided=1, output="rfft"),
        b.DFT(both, 7, inverse=1, onesided=1, output="odd"),
        b.DFT(both, inverse=1, onesided=1, output="even"),
        b.DFT(both, 150, inverse=1, output="split"),
        b.DFT(real, 2, 0, output="across"),
    )
    compiled = sofiegen.compile(model)
    for batch, length in [(3, 2), (1, 161), (0, 6)]:
        inputs = random_inputs(model, N=batch, L=length)
        x, z = inputs["real"][..., 0], inputs["both"].astype("d") @ [1, 1j]
        expected = {
            "rfft": pairs(np.fft.rfft(x)),
            "odd": np.fft.irfft(z, 7)[..., None].astype("f"),
            "even": np.fft.irfft(z)[..., None].astype("f"),
            "split": pairs(np.fft.ifft(z, 150)),
            "across": pairs(np.fft.fft(x, 2, 0)),
        }
        assert_close(compiled.run(inputs), expected, 1e-4)


@pytest.mark.all
def test_mel_spectrogram_of_any_length():
    b = Builder(17)
    spectra = b.STFT(b.input("x", ["N", "L", 1]), 100, b.HannWindow(256))
    powers = b.ReduceSumSquare(spectra, axes=[3], keepdims=0)
    model = b.model(spectra, b.MatMul(powers, b.MelWeightMatrix(12, 256, 16000, 20.0, 7000.0)))
    check(model, [random_inputs(model, N=2, L=length) for length in (256, 555, 556)], 1e-3)
    with pytest.raises(ValueError, match="STFT"):
        sofiegen.compile(model).run(random_inputs(model, N=1, L=255))


@pytest.mark.all
def test_windows_of_a_dynamic_size():
    b = Builder(17)
    size = b.Size(b.input("x", ["L"]))
    model = b.model(b.HannWindow(size), b.HammingWindow(size, periodic=0), b.BlackmanWindow(size))
    check(model, [random_inputs(model, L=length) for length in (2, 11)])


@pytest.mark.parametrize(
    ("shape", "inputs", "attributes"),
    [([2, 4, 3], [], {}), ([2, 4, 2], [], {"onesided": 1}), ([2, 4, 1], [0], {}), ([2, 4, 1], [4, -1], {})],
)
def test_refusals(shape, inputs, attributes):
    b = Builder()
    with pytest.raises(sofiegen.ModelError):
        sofiegen.compile(b.model(b.DFT(b.input("x", shape), *inputs, **attributes)))
