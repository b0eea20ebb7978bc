"""Writes tiny TMVA weight files, and finds the ones that real TMVA wrote."""

import gzip
from xml.sax.saxutils import quoteattr

from support.tools import ROOT

DATA = ROOT / "tests/data/tmva"
NAMES = ("x0", "x1", "x2", "x3")


def trained(name):
    return DATA / f"tmva_{name}.weights.xml.gz"


def trained_text(name):
    return gzip.decompress(trained(name).read_bytes()).decode()


def _attributes(values):
    return " ".join(f"{name}={quoteattr(str(value))}" for name, value in values.items())


def leaf(value, **attributes):
    values = {"IVar": -1, "Cut": 0, "cType": 1, "res": value, "purity": 0.5, "nType": -99} | attributes
    return f'<Node pos="s" {_attributes(values)}/>\n'


def split(variable, cut, left, right, **attributes):
    values = {"IVar": variable, "Cut": cut, "cType": 1, "res": 0, "purity": 0.5, "nType": 0} | attributes
    children = left.replace('pos="s"', 'pos="l"', 1) + right.replace('pos="s"', 'pos="r"', 1)
    return f'<Node pos="s" {_attributes(values)}>\n{children}</Node>\n'


def forest(*trees, weights=None, **attributes):
    body = "".join(
        f'<BinaryTree boostWeight="{weights[number] if weights else 1}" itree="{number}">\n{tree}</BinaryTree>\n'
        for number, tree in enumerate(trees)
    )
    return f"<Weights {_attributes({'NTrees': len(trees), 'AnalysisType': 1} | attributes)}>\n{body}</Weights>\n"


def _settings(options, release="4.2.1 [262657]"):
    entries = "".join(f'<Option name="{name}">{value}</Option>' for name, value in options.items())
    return (
        f'<GeneralInfo><Info name="TMVA Release" value="{release}"/><Info name="AnalysisType" value="Classification"/>'
        f"</GeneralInfo>\n<Options>{entries}</Options>\n"
    )


def weight_file(weights, names=NAMES, method="BDT", release="4.2.1 [262657]", **options):
    variables = "".join(f"<Variable Expression={quoteattr(name)}/>" for name in names)
    return (
        f'<?xml version="1.0"?>\n<MethodSetup Method="{method}::tiny">\n'
        f"{_settings({'BoostType': 'Grad'} | options, release)}"
        f'<Variables NVar="{len(names)}">{variables}</Variables>\n{weights}</MethodSetup>\n'
    )


def category_file(cuts):
    """Every category answers tanh(1)."""
    parts = "".join(
        f'<SubMethod Method="BDT::part" Cut={quoteattr(cut)} Variables="x0">'
        f"{_settings({'BoostType': 'Grad'})}{forest(leaf(1))}</SubMethod>\n"
        for cut in cuts
    )
    return weight_file(f'<Weights NSubMethods="{len(cuts)}">{parts}</Weights>', method="Category")
