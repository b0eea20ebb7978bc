"""How each objective turns the score into `y`. The header names it with its options: `binary sigmoid:1`."""

from sofiegen.errors import ModelError
from sofiegen.readers.boosting import Fields, quoted
from sofiegen.readers.builder import Builder

_REGRESSIONS = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_UNCHANGED = ("lambdarank", "rank_xendcg", "custom")
_OPERATORS = {
    "poisson": "Exp",
    "gamma": "Exp",
    "tweedie": "Exp",
    "multiclass": "Softmax",
    "cross_entropy": "Sigmoid",
    "xentropy": "Sigmoid",
    "cross_entropy_lambda": "Softplus",
    "xentlambda": "Softplus",
}


def prediction(builder: Builder, header: Fields, outputs: int, score: str) -> str:
    name, *words = header.values.get("objective", "custom").split() or [""]
    options = Fields(dict(word.partition(":")[::2] for word in words), f"the objective {quoted(name)}")
    has_classes = name in ("multiclass", "multiclassova")
    classes, of_classes = (options.count("num_class"), {"num_class"}) if has_classes else (1, set())
    if name != "custom" and classes != outputs:
        raise options.error(f"it has {classes} outputs, but the model has {outputs}")

    if name in _REGRESSIONS:
        if options.only({"sqrt"}).values.get("sqrt"):
            raise options.error("sqrt has a value, but takes none")
        # With `sqrt`, the trees learned the signed square root of the label.
        return builder.node("Mul", builder.node("Abs", score), score) if "sqrt" in options else score
    if name in ("binary", "multiclassova"):
        slope = options.only({"sigmoid", *of_classes}).doubles("sigmoid", 1)[0]
        if not 1e-38 < slope < 1e38:
            raise options.error(f"sigmoid is {slope}, not a positive float32")
        return builder.node("Sigmoid", builder.node("Mul", score, builder.weight("slope", slope)))
    if name in _OPERATORS:
        options.only(of_classes)
        return builder.node(_OPERATORS[name], score)
    if name in _UNCHANGED:
        options.only(())
        return score
    raise ModelError(f"its objective {quoted(name)} is unknown. Update sofiegen, or train with another objective.")
