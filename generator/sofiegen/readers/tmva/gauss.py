"""The Gauss transform, whose tables TMVA builds from coarse histograms each time that it reads the file."""

import numpy as np
from numpy.typing import NDArray

from sofiegen.errors import ModelError
from sofiegen.readers.builder import Builder
from sofiegen.readers.tmva.document import Element, damaged

_TABLE_BINS = 10_000
_SMALLEST = 1e-12
_LINEAR = 1


def add_gauss(builder: Builder, x: str, element: Element, size: int) -> str:
    if element.attributes.get("FlatOrGauss", "Gauss") != "Gauss":
        raise ModelError("its Uniform variant is not supported. Train again with VarTransform=G.")
    variables = element.all("Variable")
    if [variable.integer("VarIndex") for variable in variables] != list(range(size)):
        raise damaged(f"{element} does not give one distribution for each of its {size} inputs")
    histograms = [_histogram(variable) for variable in variables]
    ranges = builder.weight("gauss_ranges", [edges[[0, -1]] for edges, _ in histograms], np.float64)
    tables = builder.weight("gauss_tables", [_table(*histogram) for histogram in histograms])
    return builder.node("Gaussianise", x, ranges, tables, name="gauss")


def _histogram(variable: Element) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The edges and contents of the cumulative distribution of all classes together."""
    if not variable.children:
        raise damaged(f"{variable} holds no distribution")
    pdf = variable.children[-1].one("PDF")
    if pdf.integer("InterpolMethod") != _LINEAR or pdf.integer("MinNSmooth") or pdf.integer("MaxNSmooth"):
        raise ModelError(f"{pdf} is smoothed or not linear, which is not supported. Train again with today's TMVA.")
    histogram = pdf.one("Histogram")
    bins = histogram.integer("NBins")
    contents = histogram.numbers(bins).astype(np.float32).astype(np.float64)
    if histogram.integer("HasEquidistantBins"):
        edges = np.linspace(histogram.number("XMin"), histogram.number("XMax"), bins + 1)
    else:
        edges = pdf.one("HistogramBinning").numbers(bins + 1)
    if bins < 2 or not (np.isfinite(edges).all() and (np.diff(edges) >= 0).all() and edges[0] < edges[-1]):
        raise damaged(f"{histogram} needs two or more bins in rising order")
    return edges, contents


def _table(edges: NDArray[np.float64], contents: NDArray[np.float64]) -> NDArray[np.float64]:
    centres = edges[:-1] + np.diff(edges) / 2
    x = edges[0] + (np.arange(_TABLE_BINS) + 0.5) * ((edges[-1] - edges[0]) / _TABLE_BINS)
    # The line through the centres on both sides, or through the nearest two beyond the first and last.
    here = np.clip(np.searchsorted(centres, x, side="right") - 1, 0, centres.size - 1)
    other = np.where((here == 0) | ((x > centres[here]) & (here < centres.size - 1)), here + 1, here - 1)
    line = contents[here] + (x - centres[here]) * (contents[here] - contents[other]) / (centres[here] - centres[other])
    own_bin = contents[np.clip(np.searchsorted(edges, x, side="right") - 1, 0, contents.size - 1)]
    return np.asarray(np.fmax(np.where(line <= _SMALLEST, own_bin, line), _SMALLEST))
