"""Models that use every supported layer. Each takes the module of Keras 2 or 3, and has many outputs."""

import importlib
import warnings
from types import SimpleNamespace

import numpy as np

STEPS = 6


def release_of(keras):
    return tuple(int(part) for part in keras.__version__.split(".")[:2])


def dense(keras):
    layers, x = keras.layers, keras.Input((5,), name="x")
    wide = layers.Dense(7, kernel_regularizer="l2", kernel_constraint="max_norm", name="wide")(x)
    wide = layers.Rescaling(4.0, 0.25)(wide)
    names = "linear relu sigmoid tanh softmax softplus softsign elu selu gelu mish swish hard_sigmoid exponential"
    if release_of(keras) >= (3, 0):
        names += " relu6 leaky_relu log_softmax hard_silu"
    if release_of(keras) >= (3, 8):
        names += " celu hard_tanh log_sigmoid tanh_shrink soft_shrink hard_shrink squareplus"
    adapted = layers.Normalization()
    adapted.adapt(np.random.default_rng(0).normal(2, 3, (40, 7)).astype("f"))
    after = [
        *(layers.Activation(name, name=f"by_{name}") for name in names.split()),
        layers.ReLU(),
        layers.ReLU(max_value=1.5, negative_slope=0.2, threshold=0.5),
        layers.LeakyReLU(0.15),
        layers.ELU(0.7),
        layers.PReLU(),
        layers.Softmax(),
        layers.Dense(3, use_bias=False, activation="tanh"),
        layers.BatchNormalization(),
        layers.BatchNormalization(center=False, epsilon=0.1),
        layers.BatchNormalization(scale=False),
        layers.LayerNormalization(scale=False),
        layers.UnitNormalization(),
        adapted,
        layers.Normalization(mean=list(range(7)), variance=[0.5 + k for k in range(7)], invert=True),
        layers.Normalization(axis=None, mean=2.0, variance=9.0),
        layers.RepeatVector(2),
        layers.Dropout(0.5),
        layers.GaussianNoise(1.0),
        layers.GaussianDropout(0.5),
        layers.ActivityRegularization(l1=0.1),
    ]
    if release_of(keras) < (3, 0):
        after.append(layers.ThresholdedReLU(0.4))
    if release_of(keras) < (3, 0) or release_of(keras) >= (3, 10):
        after.append(layers.Dense(3, activation=layers.LeakyReLU(0.4)))
    return keras.Model(x, [layer(wide) for layer in after])


def images(keras):
    layers = keras.layers
    line, image, volume = (
        keras.Input(shape, name=f"in_{len(shape) - 1}d") for shape in [(9, 4), (7, 6, 4), (4, 5, 3, 2)]
    )
    on_line = [
        layers.Conv1D(3, 3, padding="causal", dilation_rate=2, activation="relu"),
        layers.Conv1D(3, 4, strides=2, padding="same", use_bias=False),
        layers.DepthwiseConv1D(2, depth_multiplier=2),
        layers.SeparableConv1D(3, 3, strides=2, padding="same"),
        layers.Conv1DTranspose(2, 2, strides=3),
        layers.MaxPooling1D(2, padding="same"),
        layers.AveragePooling1D(3, strides=2),
        layers.GlobalAveragePooling1D(keepdims=True),
        layers.GlobalMaxPooling1D(data_format="channels_first"),
        layers.ZeroPadding1D((1, 2)),
        layers.Cropping1D((2, 0)),
        layers.UpSampling1D(3),
        layers.SpatialDropout1D(0.5),
        layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="d", activation="relu"),
    ]
    on_image = [
        layers.Conv2D(3, (2, 3), padding="same", activation="softmax"),
        layers.Conv2D(4, 3, strides=(2, 1), groups=2),
        layers.DepthwiseConv2D(3, strides=2, padding="same", depth_multiplier=2),
        layers.SeparableConv2D(3, 2, dilation_rate=2, depth_multiplier=2),
        layers.Conv2DTranspose(2, (3, 4), strides=2, padding="same"),
        layers.MaxPooling2D((3, 2), strides=2, padding="same"),
        layers.AveragePooling2D(2),
        layers.GlobalAveragePooling2D(),
        layers.ZeroPadding2D(((0, 1), (2, 0))),
        layers.Cropping2D(((1, 2), (0, 1)), data_format="channels_first"),
        layers.UpSampling2D((2, 3)),
        layers.UpSampling2D(2, interpolation="bilinear"),
        layers.BatchNormalization(axis=1),
        layers.LayerNormalization(axis=[1, 3]),
        layers.GroupNormalization(2),
        layers.PReLU(shared_axes=[1, 2]),
        layers.Softmax(axis=[1, 2]),
        layers.Flatten(data_format="channels_first"),
        layers.Reshape((-1, 8)),
        layers.Permute((3, 1, 2)),
        layers.TimeDistributed(layers.Conv1D(2, 3)),
    ]
    on_volume = [layers.Conv3D(2, 2), layers.MaxPooling3D(2), layers.Flatten()]
    pairs = [(line, on_line), (image, on_image), (volume, on_volume)]
    return keras.Model([line, image, volume], [layer(x) for x, each in pairs for layer in each])


def rare_images(keras):
    layers = keras.layers
    line, image, volume = (
        keras.Input(shape, name=f"in_{len(shape) - 1}d") for shape in [(4, 7), (4, 5, 6), (3, 4, 2, 2)]
    )
    first = {"data_format": "channels_first"}
    on_line = [
        layers.Conv1D(2, 3, padding="same", dilation_rate=2, **first),
        layers.Conv1DTranspose(2, 2, strides=3, padding="same"),
        layers.Conv1DTranspose(2, 3, dilation_rate=2),
        layers.AveragePooling1D(3, strides=2, padding="same"),
        layers.GroupNormalization(-1),
        layers.GroupNormalization(2, axis=1, center=False),
    ]
    if release_of(keras) >= (3, 12):
        on_line.append(layers.RMSNormalization())
    on_image = [
        layers.Conv2D(2, 3, strides=2, padding="same", **first),
        layers.DepthwiseConv2D(2, **first),
        layers.Conv2DTranspose(2, 3, strides=2, **first),
        layers.MaxPooling2D(2, **first),
        layers.AveragePooling2D(3, strides=1, padding="same"),
        layers.GlobalAveragePooling2D(keepdims=True, **first),
        layers.ZeroPadding2D((1, 2), **first),
        layers.UpSampling2D((1, 2), **first),
    ]
    if not (3, 0) <= release_of(keras) < (3, 15):  # Those do not save output_padding.
        on_image.append(layers.Conv2DTranspose(2, 3, strides=2, padding="same", output_padding=(1, 0)))
        on_image.append(layers.Conv2DTranspose(2, (2, 4), strides=3, output_padding=(2, 1)))
    on_volume = [
        layers.Conv3DTranspose(2, 2, strides=(1, 2, 1)),
        layers.AveragePooling3D(2),
        layers.GlobalMaxPooling3D(),
        layers.ZeroPadding3D((1, 0, 2)),
        layers.Cropping3D(((1, 0), (1, 1), (0, 0))),
        layers.UpSampling3D((1, 2, 2)),
    ]
    pairs = [(line, on_line), (image, on_image), (volume, on_volume)]
    return keras.Model([line, image, volume], [layer(x) for x, each in pairs for layer in each])


def recurrent(keras):
    layers, x = keras.layers, keras.Input((None, 3), name="tracks")
    steps, h, c = layers.LSTM(4, return_sequences=True, return_state=True, name="encoder")(x)
    outputs = [
        steps,
        h,
        layers.LSTM(4, activation="relu", recurrent_activation="hard_sigmoid")(x, initial_state=[h, c]),
        layers.GRU(2, go_backwards=True, return_sequences=True, dropout=0.1)(x),
        layers.GRU(3, reset_after=False)(x),
        layers.SimpleRNN(2, use_bias=False)(x),
        layers.RNN([layers.GRUCell(2), layers.LSTMCell(3)])(x),
        layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x),
        *layers.Bidirectional(layers.GRU(2, return_state=True), merge_mode="ave")(x),
        layers.Bidirectional(layers.GRU(2), backward_layer=layers.SimpleRNN(2, go_backwards=True), merge_mode="mul")(x),
        layers.TimeDistributed(layers.Dense(2))(steps),
    ]
    return keras.Model(x, outputs)


def masks(keras):
    layers, x, kinds = (
        keras.layers,
        keras.Input((STEPS, 3), name="tracks"),
        keras.Input((STEPS,), dtype="int32", name="kinds"),
    )
    masked = layers.Masking()(x)
    embedded = layers.Embedding(8, 3, mask_zero=True)(kinds)
    hidden = layers.Dropout(0.1)(layers.BatchNormalization()(layers.Dense(3, activation="tanh")(masked)))
    both_ways = layers.Bidirectional(layers.GRU(2, return_sequences=True))(hidden)
    state = layers.Dense(2)(layers.Flatten()(x))

    is_track = keras.Input((STEPS,), dtype="bool", name="is_track")

    def mean(steps):
        return layers.GlobalAveragePooling1D()(steps)

    outputs = [
        layers.LSTM(2)(embedded),
        layers.GRU(2, return_sequences=True, go_backwards=True)(hidden),
        layers.SimpleRNN(2, return_sequences=True)(masked, initial_state=[state]),
        layers.GRU(2, return_sequences=True)(x, initial_state=[state], mask=is_track),
        mean(layers.LSTM(2, return_sequences=True)(x, mask=is_track)),
        layers.Bidirectional(layers.SimpleRNN(2))(masked, initial_state=[state, state]),
        both_ways,
        mean(both_ways),
        mean(layers.TimeDistributed(layers.Dense(2))(hidden)),
        mean(layers.Add()([hidden, embedded])),
        mean(layers.Add()([hidden, x])),
        mean(layers.Conv1D(2, 1)(hidden)),
        mean(layers.LayerNormalization()(layers.Masking(-9.0)(layers.Rescaling(1.0, -9.0)(x)))),
        mean(keras.Sequential([keras.Input((STEPS, 3)), layers.Dense(2)])(hidden)),
    ]
    if not (3, 0) <= release_of(keras) < (3, 16):  # Those fail on these themselves.
        outputs += [
            mean(layers.Concatenate()([hidden, embedded])),
            mean(layers.Concatenate()([hidden, x])),
            mean(layers.Concatenate(axis=1)([hidden, embedded])),
            layers.Attention()([hidden, embedded]),
        ]
    if release_of(keras) < (3, 8):
        outputs.append(mean(layers.MultiHeadAttention(2, 2)(layers.Dense(3)(masked), layers.Dense(3)(embedded))))
    return keras.Model([x, kinds, is_track], outputs)


def mask_routes(keras):
    """A mean over the steps shows whether a layer passes its mask on."""
    layers, x = keras.layers, keras.Input((STEPS, 2), name="tracks")
    inner = keras.Input((STEPS, 2))
    through = [
        *(kind(2, return_sequences=True) for kind in (layers.LSTM, layers.GRU, layers.SimpleRNN)),
        layers.RNN(layers.GRUCell(2), return_sequences=True),
        *(kind() for kind in (layers.ReLU, layers.LeakyReLU, layers.PReLU, layers.ELU, layers.UnitNormalization)),
        *(kind(0.1) for kind in (layers.SpatialDropout1D, layers.GaussianNoise, layers.GaussianDropout)),
        layers.Identity(),
        layers.ActivityRegularization(),
        layers.Activation("linear"),
        layers.Rescaling(2.0),
        layers.Normalization(axis=None, mean=1.0, variance=2.0),
        layers.EinsumDense("abc,cd->abd", (STEPS, 2)),
        layers.Reshape((STEPS, 2)),
        layers.Permute((1, 2)),
        layers.MaxPooling1D(1),
        keras.Model(inner, layers.Dense(2)(inner)),
        lambda steps: steps * 2.0,
        lambda steps: layers.Add()([steps, layers.Dense(2)(steps)]),
    ]
    if not (3, 0) <= release_of(keras) < (3, 10):  # Those fail on it themselves.
        through.append(lambda steps: layers.Attention()([steps, x]))
    if release_of(keras) >= (3, 12):
        through += [layers.RMSNormalization(), layers.GroupNormalization(1)]
    hidden = layers.Dense(2)(layers.Masking()(x))
    return keras.Model(x, [layers.GlobalAveragePooling1D(name=f"after_{k}")(f(hidden)) for k, f in enumerate(through)])


def attention(keras):
    layers, x, y = keras.layers, keras.Input((None, 4), name="tracks"), keras.Input((STEPS, 4), name="vertices")
    allowed = keras.Input((STEPS, STEPS), dtype="bool", name="allowed")
    keys = layers.Dense(4)(y)
    outputs = [
        layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True),
        *layers.MultiHeadAttention(3, 2, value_dim=1, use_bias=False)(x, y, key=keys, return_attention_scores=True),
        layers.MultiHeadAttention(2, 2, output_shape=(2, 3))(y, y, attention_mask=allowed),
        layers.MultiHeadAttention(1, 2, dropout=0.1)(y, y, attention_mask=allowed),
        layers.Attention(use_scale=True)([x, y, keys]),
        layers.Attention(score_mode="concat")([y, y], use_causal_mask=True),
        layers.AdditiveAttention()([x, y]),
    ]
    if release_of(keras) >= (3, 0):
        outputs.append(layers.GroupQueryAttention(2, 4, 2)(x, y))
    return keras.Model([x, y, allowed], outputs)


def structure(keras):
    layers, a, b = keras.layers, keras.Input((4,), name="jet"), keras.Input((3, 4), name="tracks")
    tower = keras.Sequential(
        [keras.Input((4,)), layers.Dense(4, trainable=False), layers.BatchNormalization(), layers.Dense(4)],
        name="tower",
    )
    left, right = keras.Input((4,)), keras.Input((4,))
    inner = keras.Model([left, right], [tower(left), layers.Dense(4)(layers.Subtract()([left, right]))], name="inner")
    shared = layers.Dense(4, name="shared")
    p, q = inner([a, shared(shared(a))])
    r, s = inner([p, q])
    by_track = keras.Sequential([keras.Input((4,)), layers.Dense(2), layers.BatchNormalization()])
    merges = (layers.Add, layers.Multiply, layers.Average, layers.Maximum, layers.Minimum, layers.Concatenate)
    outputs = [
        r,
        s,
        *(merge()([p, q, a]) for merge in merges),
        layers.Add()([b, p]),
        layers.Dot(1, normalize=True)([p, q]),
        layers.Dot((2, 1))([b, p]),
        layers.Dot(1)([b, b]),
        layers.TimeDistributed(layers.Dense(2) if (3, 0) <= release_of(keras) < (3, 6) else by_track)(b),
        (1 - p) * q / 2.0 + b[:, -1],
        b[:, ::2, 1:3],
        b[:, :, None, 0],
    ]
    return keras.Model([a, b], outputs)


def operations(keras):
    if release_of(keras) >= (3, 0):
        ops = keras.ops
        reductions, relu, concatenate = (ops.sum, ops.mean, ops.max, ops.min), ops.relu, ops.concatenate
    else:
        import tensorflow as tf

        ops = SimpleNamespace(**vars(tf.math), cast=tf.cast, expand_dims=tf.expand_dims, squeeze=tf.squeeze)
        reductions = (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min)
        relu, concatenate = tf.nn.relu, tf.concat
    x = keras.Input((3, 4), name="x")
    y = keras.layers.Dense(4)(x)
    outputs = [
        *(function(y) for function in (ops.negative, ops.exp, ops.tanh, ops.sigmoid, relu)),
        ops.log(ops.sqrt(ops.abs(y))) ** 2,
        2 / (3 + ops.maximum(x, 0.5)) - ops.minimum(x, y),
        *(reduction(y, axis=1) for reduction in reductions),
        reductions[0](y, axis=[1, -1], keepdims=True),
        ops.cast(ops.greater(x, y), "float32") * y + ops.cast(ops.less(x, 0.1), "float32"),
        ops.squeeze(ops.expand_dims(y, axis=-1)[:, 1:2], axis=1),
        concatenate([x, y], axis=1),
    ]
    return keras.Model(x, outputs)


def conversions(keras):
    """A mean over the steps shows whether a change of type keeps the mask. Large integers show any rounding."""
    layers, x = keras.layers, keras.Input((STEPS, 2), name="tracks")
    kinds = keras.Input((STEPS,), dtype="int32", name="kinds")
    cast = keras.ops.cast if release_of(keras) >= (3, 0) else importlib.import_module("tensorflow").cast
    wide = keras.Input((STEPS, 2), dtype="float64")
    through = [
        lambda steps: cast(steps, "float32"),
        lambda steps: cast(cast(steps, "bool"), "float32"),
        keras.Model(wide, layers.Dense(2)(wide)),
    ]
    if not (3, 5) <= release_of(keras) < (3, 10):  # Those save casts to other types, which are refused.
        whole = keras.Sequential([keras.Input((STEPS, 2), dtype="int32"), layers.Dense(2)])
        signs = layers.Activation("hard_sigmoid", dtype="mixed_float16")
        through += [whole, lambda steps: cast(signs(layers.Rescaling(1e4)(steps)), "float32")]
    if release_of(keras) >= (3, 6):
        through.append(keras.ops.convert_to_tensor)
    means = [layers.GlobalAveragePooling1D()(f(layers.Masking()(x))) for f in through]
    power = layers.Multiply()([kinds] * 10)
    rest = layers.Subtract()([layers.Add()([power, kinds]), power])
    return keras.Model([x, kinds], [*means, cast(rest, "float32")])


def inner_masks(keras):
    layers, x = keras.layers, keras.Input((STEPS, 2), name="tracks")
    is_track = keras.Input((STEPS,), dtype="bool", name="is_track")
    a, b, c = (keras.Input((STEPS, 2)) for _ in range(3))
    pair, single = keras.Model([a, b], [layers.Dense(2)(a), layers.Dense(2)(b)]), keras.Model(c, layers.Dense(2)(c))
    results = [*pair([x * 2.0, layers.Masking()(x)]), single(x * 3.0, mask=is_track)]
    return keras.Model([x, is_track], [layers.GlobalAveragePooling1D()(y) for y in results])


def reuse(keras):
    """Layers and models that are called in several models, and others that have their names."""
    layers, a, b = keras.layers, keras.Input((3,), name="a"), keras.Input((3,), name="b")

    def block(inner, name=None):
        x = keras.Input((3,))
        return keras.Model(x, inner(x), name=name)

    own, shared = (block(layers.Dense(3, name="projection"), name) for name in ("own", "shared"))
    twice, step = block(layers.Dense(3)), layers.Dense(3)
    twice(a), step(a)  # Calls that are no part of the model.
    towers = block(shared)(block(shared)(block(own)(a)))
    return keras.Model([a, b], [towers, layers.Subtract()([twice(a), twice(b)]), layers.Dense(2)(step(a)), step(b)])


def dicts(keras):
    layers, a, b = keras.layers, keras.Input((3,), name="a"), keras.Input((3,), name="b")
    z, c, x = (keras.Input((3,), name=name) for name in "zcx")
    by_list = keras.Model([z, c], layers.Subtract()([z, c]))
    to_dict = keras.Model(x, {"z": layers.Dense(3)(x), "c": layers.Dense(3)(x)})
    p, q, r = (keras.Input((3,)) for _ in range(3))
    nested = keras.Model({"tracks": {"q": q, "p": p}, "jet": r}, layers.Concatenate()([p, q, r]))
    chained = keras.Sequential([keras.Input((3,)), to_dict, keras.models.clone_model(by_list)])
    from_nested = nested({"tracks": {"p": b, "q": a}, "jet": layers.Dense(3)(a)})
    return keras.Model([a, b], [by_list({"c": a, "z": b}), chained(a), from_nested])


def output_padding(keras):
    layers, x = keras.layers, keras.Input((5, 2), name="x")
    valid, same = (layers.Conv1DTranspose(2, 4, 2, padding, output_padding=1) for padding in ("valid", "same"))
    return keras.Model(
        x, [layers.Flatten()(valid(x)), keras.Sequential([keras.Input((5, 2)), same, layers.Dense(1)])(x)]
    )


def sequential(keras):
    layers = keras.layers
    block = keras.Sequential([layers.Dense(5, activation="relu"), layers.BatchNormalization()], name="block")
    members = [layers.Embedding(8, 3, name="kinds"), layers.Flatten(), block, layers.Dense(2, name="score")]
    return keras.Sequential([keras.Input((STEPS,), name="x"), *members])


def perceptron(keras):
    hidden = [keras.layers.Dense(units, activation="relu") for units in (7, 7, 6)]
    return keras.Sequential([keras.Input((7,), name="x"), *hidden, keras.layers.Dense(1, activation="sigmoid")])


MODELS = [
    dense,
    images,
    rare_images,
    recurrent,
    masks,
    mask_routes,
    attention,
    structure,
    operations,
    conversions,
    inner_masks,
    reuse,
    dicts,
    output_padding,
    sequential,
    perceptron,
]


def trained(make, keras, seed=0):
    """With weights that all differ. Variances, and whatever else starts as ones, stay positive."""
    keras.backend.clear_session()
    with warnings.catch_warnings(action="ignore"):  # About the layers that drop a mask.
        model = make(keras)
    random = np.random.default_rng(seed)
    for layer in model.layers:
        if not isinstance(layer, keras.layers.Normalization):
            old = layer.get_weights()
            layer.set_weights([random.uniform(0.5 if (w == 1).all() else -0.7, 0.7, w.shape) for w in old])
    return model


def inputs_for(model, events=4):
    """Sequences have empty steps at the start, in the middle and at the end, and the last event has nothing else."""
    random, inputs = np.random.default_rng(1), {}
    for x in model.inputs:
        shape, dtype = (events, *(size or STEPS for size in x.shape[1:])), getattr(x.dtype, "name", x.dtype)
        values = random.integers(0, 8, shape) if shape[1:] == (STEPS,) else random.normal(size=shape)
        if shape[1] == STEPS:
            values[0, 4:] = values[1, :2] = values[2, 3] = values[-1] = 0
        inputs[x._keras_history[0].name] = (values > 0 if dtype == "bool" else values).astype(dtype)
    return inputs


def reference(model):
    """Inputs and outputs by name, as in a .ref.npz."""
    inputs = inputs_for(model)
    arrays = list(inputs.values())
    with warnings.catch_warnings(action="ignore"):
        outputs = model(arrays if len(arrays) > 1 else arrays[0], training=False)
    outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
    return inputs, [np.asarray(y.detach() if hasattr(y, "detach") else y) for y in outputs]
