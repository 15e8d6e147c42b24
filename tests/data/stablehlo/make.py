"""Writes the StableHLO modules here, and JAX's answers to them. Run it in this folder; it needs JAX 0.9.

programs.txt has four lines for each: its name, its attributes, its feeds and its results.
"""

from pathlib import Path
from typing import Any, Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn
from jax._src.interpreters import mlir
from jax.scipy import linalg
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

jax.config.update("jax_enable_x64", True)
RANDOM = np.random.RandomState(0)
LINES: list[str] = []
TYPES = {"float32": "float", "float64": "double", "float16": "half"}


def noise(*shape: int) -> Any:
    return (RANDOM.randint(-64, 64, shape) / 64).astype("f4")


def type_of(array: Any) -> str:
    return str(TYPES.get(array.dtype.name, array.dtype.name))


def spell(array: Any) -> str:
    def element(x: Any) -> str:
        if array.dtype.kind == "c":
            return f"{x.real:.7g}{x.imag:+.7g}i"
        return f"{x:.7g}" if array.dtype.kind == "f" else str(int(x))
    return " ".join([f"{type_of(array)}[{','.join(map(str, array.shape))}]", *map(element, array.flat)])


def write_module(name: str, source: str | bytes, version: str = "1.13.0") -> None:
    with mlir.make_ir_context() as context:
        if isinstance(source, str):
            module = ir.Module.parse(source)
        else:
            module = stablehlo.deserialize_portable_artifact(context, source)
        passmanager.PassManager.parse("builtin.module(strip-debuginfo)").run(module.operation)
        Path(f"{name}.bc").write_bytes(stablehlo.serialize_portable_artifact(module, version, True))


def note(name: str, attrs: str, feeds: Sequence[Any], results: Sequence[Any]) -> None:
    types = [",".join(map(type_of, arrays)) for arrays in (feeds, results)]
    LINES.extend([name, f"Tin=[{types[0]}] Tout=[{types[1]}] {attrs}",
                  "; ".join(f"x{i} = {spell(x)}" for i, x in enumerate(feeds)),
                  "; ".join(map(spell, results))])


def export(name: str, function: Callable[..., Any], *feeds: Any, shapes: Any = None,
           platforms: Sequence[str] = ("cpu",), version: str = "1.13.0") -> None:
    specs = jax.export.symbolic_args_specs(feeds, shapes) if shapes else feeds
    exported = jax.export.export(jax.jit(function), platforms=platforms)(*specs)
    write_module(name, bytes(exported.mlir_module_serialized), version)
    results = [np.asarray(y) for y in jax.tree.leaves(jax.jit(function)(*feeds))]
    note(name, f"platforms={[p.upper() for p in platforms]}".replace(" ", ""), feeds, results)


def convolve(x: Any, kernel: Any, padding: Any = "SAME", strides: Any = (1, 1), **options: Any) -> Any:
    layout = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=layout, **options)


def images(x: Any) -> Any:
    x = nn.relu(convolve(x, WEIGHTS[0]) * WEIGHTS[1] + WEIGHTS[1])
    x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    x = nn.relu6(convolve(x, WEIGHTS[2], feature_group_count=4))
    return nn.softmax(x.reshape(x.shape[0], -1) @ WEIGHTS[3] + WEIGHTS[1])


def attention(x: Any) -> Any:
    heads = jnp.einsum("bsd,dhk->bshk", x, WEIGHTS[4]) + WEIGHTS[1]
    mixed = nn.dot_product_attention(heads, heads, heads, is_causal=True)
    return nn.gelu(jnp.einsum("bshk,hkd->bsd", mixed, WEIGHTS[4].T.reshape(2, 4, 4)), approximate=False)


def activations(x: Any) -> Any:
    return nn.log_softmax(nn.sigmoid(nn.softplus(nn.selu(nn.leaky_relu(nn.elu(x), 0.3)).cumsum(1))))


def products(x: Any) -> Any:
    weights = WEIGHTS[4][:3, 0]
    return (lax.dot_general(weights, x, (((0,), (2,)), ((), ()))), jnp.einsum("abc,bd->adc", x, weights),
            x[0].T @ x[1], jnp.einsum("abc,abd->dac", x, x) * 2, jnp.outer(x[0, 0], x[1, 1]),
            x[0, 0] @ x[1, 1])


def windows(x: Any) -> Any:
    kernel, first = x[0, :2, :2, :, None] * x[0, 0, 0], x.transpose(0, 3, 1, 2)
    whole, window = (x * 8).astype("i1"), ((1, 2, 2, 1), (1, 1, 1, 1), "VALID")
    return (lax.conv(first, kernel.T, (2, 1), "VALID") + 1,
            lax.conv_transpose(x, kernel, (2, 2), "SAME")[:, ::3],
            convolve(x, kernel, ((-1, 2), (0, 1)), (2, 2), lhs_dilation=(1, 2), rhs_dilation=(2, 1)),
            convolve(whole, (kernel * 8).astype("i1"), "VALID", preferred_element_type="i4"),
            lax.conv(first[:, :, 0], kernel[0].T, (1,), "SAME"),
            lax.conv(first[..., None], kernel.T[..., None], (1, 1, 1), "SAME")[0, 0],
            lax.reduce_window(first, 0., lax.add, (1, 1, 2, 2), (1, 1, 2, 2), "SAME"),
            lax.reduce_window(whole, np.int8(127), lax.min, *window),
            jax.grad(lambda y: lax.reduce_window(y, -np.inf, lax.max, *window).sum())(x))


def control(x: Any, n: Any) -> Any:
    def step(carry: Any, row: Any) -> Any:
        carry = lax.cond(row[0] > 0, lambda: carry + row, lambda: nn.sigmoid(carry) * x[0])
        return carry, carry.sum()
    grown = lax.while_loop(lambda y: y.sum() < n, lambda y: y + jnp.abs(x[1]), x[0])
    return lax.scan(step, x[0], x), grown, lax.switch(n, [jnp.sin, jnp.cos, jnp.tanh], x[0])


def chance(seed: Any) -> Any:
    key, state = jax.random.key(seed), jnp.arange(4, dtype="u4") + seed
    kinds = [lax.RandomAlgorithm.RNG_DEFAULT, lax.RandomAlgorithm.RNG_THREE_FRY]
    return (jax.random.normal(key, (3,), "f4"), jax.random.permutation(key, 5),
            jax.vmap(lambda each: jax.random.bits(each, (3,), "u4"))(jax.random.split(key)),
            [lax.rng_bit_generator(state, shape, dtype, kind) for kind in kinds
             for shape, dtype in [((3, 5), "u4"), ((3, 2, 2), "u4"), ((3,), "u8"), ((3,), "u1"), ((), "u2")]])


def indexing(x: Any, at: Any) -> Any:
    return (x[at], jnp.take(x, at, 1), jnp.take_along_axis(x, at[:, None] % 4, 1), x.at[at].add(1),
            lax.dynamic_slice(x, (at[0], at[1]), (2, 2)),
            lax.dynamic_update_slice(x, x[:1, :2], (at[2], at[0])),
            lax.pad(x.T, np.float32(9), [(1, -1, 0), (0, 0, 1)]), jnp.pad(x, 1)[::-2],
            jnp.concatenate([x.T, x.T], 1),
            jnp.argsort(x), jnp.lexsort([x[:, 0], at]), x.argmax(0), lax.top_k(x, 2), lax.approx_min_k(x, 2),
            jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True), (x > 0).any(1),
            jnp.broadcast_to(at, (2, 3)).sum(0),
            lax.reduce(x, np.float32(5), lax.add, (0,)))


def edges(i: Any, j: Any, x: Any) -> Any:
    u, v, z = i.astype("u1"), j.astype("u1"), lax.complex(x[:2], x[1:3])
    return (lax.div(i, j), lax.rem(i, j), lax.div(u, v), lax.shift_left(i, j), lax.shift_right_logical(i, j),
            lax.shift_right_arithmetic(i, j), lax.clz(i), lax.population_count(u), -u, jnp.sign(u),
            jnp.abs(u),
            x.astype("i4"), x.astype("u1"), lax.round(x), jnp.cbrt(x), jnp.sign(x), lax.clamp(-x[0], x, x[0]),
            (i > 0) ^ (j > 0), (i > 0) < (j > 0), lax.reduce_precision(x, 5, 1), x[:1].view("u1"), jnp.abs(z),
            (x[:3].astype(jnp.float8_e4m3fn) * 2).astype("f4"), jnp.fft.ifft(z),
            jnp.fft.irfft(jnp.fft.rfft(x[:3])),
            lax.erf(x), lax.erfc(x[:3]), jnp.arcsinh(x[:3]), lax.atan2(z, z[::-1]))


def algebra(a: Any) -> Any:
    square, tall = a @ a.mT + jnp.eye(3, dtype="f4"), a[..., :2]
    u, s, vt = jnp.linalg.svd(tall, full_matrices=False)
    values, vectors = jnp.linalg.eigh(square)
    roots, axes = jnp.linalg.eig(a)
    lower = a[0, 0].at[0].set(0)
    return (jnp.linalg.cholesky(square), jnp.linalg.solve(square, tall), jnp.linalg.det(a * 0),
            linalg.lu_factor(tall),
            jnp.linalg.qr(tall, "complete"), s, u * s[:, None] @ vt, values, jnp.abs(vectors),
            jnp.linalg.eigvalsh(a * np.nan), jnp.sort(roots.real),
            jnp.abs(a @ axes - axes * roots[:, None]) < 1e-4,
            lax.linalg.triangular_solve(a, square, transpose_a=True, unit_diagonal=True),
            linalg.sqrtm(square[0]).real,
            lax.linalg.tridiagonal_solve(lower, a[0, 1] + 3, lower[::-1], tall[0]))


def symbolic(x: Any) -> Any:
    rows, length = x.shape
    line = lax.conv(x[:, None], WEIGHTS[1].reshape(1, 1, 4), (2,), "SAME")
    return (x + jnp.arange(length, dtype="f4"), x.reshape(length, rows), x.T[:, None], jnp.cumsum(x, 1),
            x[:, 1:], line,
            jnp.pad(x, ((0, rows), (0, 0))), x[jnp.arange(rows) // 2], lax.top_k(x, length),
            jnp.ones((rows, length), "i4"),
            lax.fori_loop(0, rows, lambda _, y: y + jnp.ones_like(x), x), x.mean(0))


def by_platform(x: Any) -> Any:
    wave = lax.platform_dependent(x, cpu=jnp.sin, default=jnp.cos)
    return wave, jnp.linalg.cholesky(x * x.T + jnp.eye(2, dtype="f4"))


def everlasting(x: Any) -> Any:
    mask = np.arange(10).reshape(2, 5) % 3 == 0
    grown = lax.fori_loop(0, 3, lambda _, y: jnp.where(mask, y @ (x.T @ x), -y), x)
    return grown.max(1), x[:, np.array([3, 1])]


WEIGHTS = [noise(3, 3, 2, 4), noise(4), noise(3, 3, 1, 4), noise(16, 4), noise(4, 2, 4)]
export("images", images, noise(2, 4, 4, 2), shapes=["b, ..."])
export("attention", attention, noise(2, 3, 4), shapes=["b, ..."])
export("windows", windows, noise(1, 3, 3, 2))
export("control", control, noise(4, 3), np.array(7, "i4"))
export("chance", chance, np.array(7, "u4"))
export("indexing", indexing, noise(3, 4), np.array([2, 7, -1], "i4"))
export("edges", edges, np.array([7, -128, -7, 5, 0], "i1"), np.array([0, -1, 2, 9, 1], "i1"),
       np.array([2.5, -0.5, 1.25, 3e9, -np.inf, np.nan], "f4"))
export("algebra", algebra, noise(2, 3, 3), shapes=["b, ..."])
export("symbolic", symbolic, noise(2, 3), shapes=["b, s"])
export("activations", activations, noise(2, 3))
export("products", products, noise(2, 3, 3))
export("platforms", by_platform, noise(2, 2), platforms=("cuda", "cpu", "tpu"))
# One for each version of the bytecode.
for release in "0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0":
    export("version_" + release, everlasting, noise(2, 5), version=release)

# What JAX does not write today.
write_module("others", """
func.func @main(%n: tensor<i32>, %t: !stablehlo.token, %x: tensor<?x2xf32>, %a: tensor<2x2xf32>)
    -> (!stablehlo.token, tensor<i32>, tensor<?x2xf32>, tensor<2x2xf32>, tensor<2xi1>, tensor<i32>) {
  %pair = stablehlo.tuple %n, %a : tuple<tensor<i32>, tensor<2x2xf32>>
  %m = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<i32>, tensor<2x2xf32>>) -> tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %few = stablehlo.compare LT, %m, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %k = "stablehlo.if"(%few) ({ stablehlo.return %m : tensor<i32> }, { stablehlo.return %two : tensor<i32> })
    : (tensor<i1>) -> tensor<i32>
  %y:2 = stablehlo.custom_call @tf.call_tf_function(%t, %x)
    {has_side_effect = true, tf.backend_config = {called_index = 0 : i64, has_token_input_output = true}}
    : (!stablehlo.token, tensor<?x2xf32>) -> (!stablehlo.token, tensor<?x2xf32>)
  %u = stablehlo.cholesky %a, lower = false : tensor<2x2xf32>
  %s = "stablehlo.triangular_solve"(%u, %a)
    {left_side = true, lower = false, unit_diagonal = false, transpose_a = #stablehlo<transpose TRANSPOSE>}
    : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %low = stablehlo.constant dense<3.0> : tensor<f32>
  %high = stablehlo.constant dense<4.0> : tensor<f32>
  %shape = stablehlo.constant dense<2> : tensor<1xi64>
  %r = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
    : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<2xf32>
  %floor = stablehlo.floor %r : tensor<2xf32>
  %three = stablehlo.constant dense<3.0> : tensor<2xf32>
  %inside = stablehlo.compare EQ, %floor, %three : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
  %power = stablehlo.power %two, %m : tensor<i32>
  return %y#0, %k, %y#1, %s, %inside, %power
    : !stablehlo.token, tensor<i32>, tensor<?x2xf32>, tensor<2x2xf32>, tensor<2xi1>, tensor<i32>
}""")
note("others", "dim_args_spec=['0.0'] function_list=[&Twice]",
     [np.array([[1, 2]], "f4"), np.array([[4, 2], [2, 10]], "f4")],
     [np.array(1, "i4"), np.array([[2, 4]], "f4"), np.array([[2, 1], [0, 3]], "f4"), np.array([True, True]),
      np.array(2, "i4")])
write_module("lacking", """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %id = stablehlo.replica_id : tensor<ui32>
  %y = stablehlo.custom_call @my_kernel(%x, %id) : (tensor<f32>, tensor<ui32>) -> tensor<f32>
  return %y : tensor<f32>
}""")
write_module("endless", """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = call @main(%x) : (tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}""")
Path("programs.txt").write_text("\n".join(LINES) + "\n")
