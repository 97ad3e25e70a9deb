"""Operators that compute each element from those in the same place. A NaN stays a NaN, so that callers can see it."""

import functools
from dataclasses import replace

import numpy as np
from onnx import helper

from robotrl.export.c.node import Node, Rule
from robotrl.export.c.program import Program, Untranslatable, Value, operand_literal

_FROM_LIBM = (
    "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor", "Log",
    "Sin", "Sinh", "Sqrt", "Tan", "Tanh",
)  # fmt: skip
FORMULAS = {name: name.lower() + "f({0})" for name in _FROM_LIBM} | {
    "Abs": "fabsf({0})",
    "Add": "{0} + {1}",
    "Celu": "{0} > 0 ? {0} : {alpha} * expm1f({0} / {alpha})",
    "Elu": "{0} > 0 ? {0} : {alpha} * expm1f({0})",
    "HardSigmoid": "clip({alpha} * {0} + {beta}, 0, 1)",
    "HardSwish": "{0} * clip({0} * (1.0f / 6) + 0.5f, 0, 1)",
    "LeakyRelu": "{0} < 0 ? {alpha} * {0} : {0}",
    "Mish": "{0} * tanhf(softplus({0}))",
    "Mul": "{0} * {1}",
    "Neg": "-{0}",
    "PRelu": "{0} < 0 ? {1} * {0} : {0}",
    "Reciprocal": "1 / {0}",
    "Relu": "{0} < 0 ? 0 : {0}",
    "Round": "rintf({0})",
    "Selu": "{gamma} * ({0} > 0 ? {0} : {alpha} * expm1f({0}))",
    "Sigmoid": "sigmoid({0})",
    "Sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}",
    "Softplus": "softplus({0})",
    "Softsign": "{0} / (1 + fabsf({0}))",
    "Sub": "{0} - {1}",
}
_DEFAULTS = {
    "Celu": {"alpha": 1.0},
    "Elu": {"alpha": 1.0},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "LeakyRelu": {"alpha": 0.01},
    "Selu": {"alpha": 1.6732632, "gamma": 1.050701},
}
_TESTS = {
    "And": "{0} != 0 && {1} != 0",
    "Equal": "{0} == {1}",
    "Greater": "{0} > {1}",
    "GreaterOrEqual": "{0} >= {1}",
    "IsNaN": "isnan({0}) != 0",
    "Less": "{0} < {1}",
    "LessOrEqual": "{0} <= {1}",
    "Not": "{0} == 0",
    "Or": "{0} != 0 || {1} != 0",
    "Xor": "{0} != {1}",
}
_OF_ANY_NUMBER = {"Max": "larger({0}, {1})", "Min": "smaller({0}, {1})", "Sum": "{0} + {1}", "Mean": "{0} + {1}"}
_HELD_AS_FLOAT = ("float32", "float64", "int32", "int64", "bool")


def whole_if(dtype: np.dtype, formula: str) -> str:
    return f"truncf({formula})" if dtype.kind == "i" else formula


def _formula(program: Program, node: Node) -> list[Value]:
    formula = FORMULAS[node.operator]
    for name, default in _DEFAULTS.get(node.operator, {}).items():
        formula = formula.replace(f"{{{name}}}", operand_literal(node.attribute(name, default)))
    return [program.compute(formula, *node.inputs)]


def _of_any_number(program: Program, node: Node) -> list[Value]:
    result = functools.reduce(functools.partial(program.compute, _OF_ANY_NUMBER[node.operator]), node.inputs)
    return [program.compute(f"{{0}} / {len(node.inputs)}", result) if node.operator == "Mean" else result]


def _clip(program: Program, node: Node) -> list[Value]:
    low, high = node.optional(1, np.array(-np.inf)), node.optional(2, np.array(np.inf))
    return [program.compute("clip({0}, {1}, {2})", node.inputs[0], low, high)]


def _power(program: Program, node: Node) -> list[Value]:
    base, exponent = node.inputs
    squares = isinstance(exponent, np.ndarray) and (exponent == 2).all()
    return [program.compute("{0} * {0}" if squares else whole_if(base.dtype, "powf({0}, {1})"), base, exponent)]


def _is_infinite(program: Program, node: Node) -> list[Value]:
    signs = {"detect_negative": "{0} == -INFINITY", "detect_positive": "{0} == INFINITY"}
    formula = " || ".join(test for name, test in signs.items() if node.attribute(name, 1)) or "0"
    return [program.compute(formula, *node.inputs, dtype=bool)]


def _cast(program: Program, node: Node) -> list[Value]:
    source = node.inputs[0]
    dtype = (
        node.inputs[1].dtype if node.operator == "CastLike" else helper.tensor_dtype_to_np_dtype(node.attribute("to"))
    )
    if isinstance(source, np.ndarray):
        return [source.astype(dtype)]
    if dtype.name not in _HELD_AS_FLOAT:
        raise Untranslatable(f"it casts to {dtype.name}, which is none of {', '.join(_HELD_AS_FLOAT)}")
    if dtype.kind == "b":
        return [program.compute("{0} != 0", source, dtype=dtype)]
    if dtype.kind == "i" and source.dtype.kind == "f":
        return [program.compute("truncf({0})", source, dtype=dtype)]
    return [replace(source, dtype=dtype)]


RULES: dict[str, Rule] = {
    **dict.fromkeys(FORMULAS, _formula),
    **dict.fromkeys(_TESTS, lambda program, node: [program.compute(_TESTS[node.operator], *node.inputs, dtype=bool)]),
    **dict.fromkeys(_OF_ANY_NUMBER, _of_any_number),
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _clip,
    "Div": lambda program, node: [program.compute(whole_if(node.inputs[0].dtype, "{0} / {1}"), *node.inputs)],
    "IsInf": _is_infinite,
    "Mod": lambda program, node: [
        program.compute("fmodf({0}, {1})" if node.attribute("fmod") else "modulo({0}, {1})", *node.inputs)
    ],
    "Pow": _power,
    "Where": lambda program, node: [program.compute("{0} != 0 ? {1} : {2}", *node.inputs, dtype=node.inputs[1].dtype)],
}
