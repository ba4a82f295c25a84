import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

from anet.model.fusion import fuse
from reference import fuse as reference


def logits(shape, dtype=torch.float32, device="cpu"):
    generator = torch.Generator().manual_seed(0)
    draws = (3 * torch.randn(size, generator=generator) for size in (shape, (shape[0], 2)))
    return [draw.to(device, dtype).requires_grad_() for draw in draws]


def assert_matches_reference(inputs, size, function=fuse):
    exact = [x.detach().cpu().double().requires_grad_() for x in inputs]
    actual, expected = function(*inputs, size), reference.fuse(*exact, size)
    upstream = torch.randn(expected.shape, generator=torch.Generator().manual_seed(1))
    # The exponential is good to 4 epsilons. Resizing rounds logits of up to 12 three times, and the sigmoid's
    # slope is at most 1/4. A gradient sums such errors, of random sign, over the pixels that it gathers.
    tolerance = 16 * torch.finfo(actual.dtype).eps if actual.dtype == torch.float32 else 1e-13
    torch.testing.assert_close(actual.cpu().double(), expected, atol=tolerance, rtol=0)
    gradients = torch.autograd.grad(actual, inputs, upstream.to(actual))
    for got, wanted in zip(gradients, torch.autograd.grad(expected, exact, upstream.double()), strict=True):
        gathered = max(upstream.numel() / wanted.numel(), 1)
        torch.testing.assert_close(got.cpu().double(), wanted, atol=2 * tolerance * gathered**0.5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((1, 1, 1, 1), None),
        ((3, 1, 1, 7), None),
        ((2, 1, 3, 11), None),
        ((2, 1, 190, 181), None),
        ((2, 1, 1, 1), (5, 9)),
        ((2, 1, 9, 6), (1, 1)),
        ((2, 1, 6, 5), (6, 17)),
        ((1, 1, 40, 37), (13, 90)),
        ((1, 1, 47, 20), (260, 259)),
    ],
)
def test_values_and_gradients_match_the_reference(backend, shape, size, dtype):
    assert_matches_reference(logits(shape, dtype, backend.torch_device), size)


@given(*[st.integers(1, 40)] * 4)
def test_any_resize_matches_interpolate(height, width, new_height, new_width):
    assert_matches_reference(logits((2, 1, height, width), torch.float64), (new_height, new_width))


def test_the_longest_sides_do_not_overflow(backend):
    # A ramp resizes to a ramp. `interpolate` is no reference here: it rounds positions to float32.
    ramp = ((torch.arange(side, dtype=torch.float64) + 0.5) / side for side in (32_767, 32_766))
    before, after = (x.view(1, 1, 1, -1).to(backend.torch_device) for x in ramp)
    inputs = before, before.new_zeros(1, 2)
    torch.testing.assert_close(fuse(*inputs, (1, 32_766)), after.sigmoid() / 2, atol=1e-14, rtol=0)
    with pytest.raises(ValueError, match="at most 32767"):
        fuse(*inputs, (1, 32_768))


@pytest.mark.parametrize("size", [None, (500, 300)])
def test_threads_change_nothing(size):
    inputs, results, default = logits((2, 1, 300, 280)), [], torch.get_num_threads()
    for threads in 1, 3:
        torch.set_num_threads(threads)
        out = fuse(*inputs, size)
        results.append([out, *torch.autograd.grad(out, inputs, out)])
    torch.set_num_threads(default)
    torch.testing.assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize("size", [None, (5, 4)])
def test_gradcheck(backend, size):
    inputs = logits((2, 1, 3, 2), torch.float64, backend.torch_device)
    assert torch.autograd.gradcheck(lambda *both: fuse(*both, size), inputs)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.getfixturevalue("gpu").torch_device if request.param == "cuda" else "cpu"


def test_opcheck(device):
    inputs = logits((2, 1, 3, 4), device=device)
    for size in (3, 4), (7, 5):
        torch.library.opcheck(torch.ops.anet.fuse.default, (*inputs, *size))
    upstream = torch.ones(2, 1, 7, 5, device=device)
    torch.library.opcheck(torch.ops.anet.fuse_backward.default, (*(x.detach() for x in inputs), upstream))


def test_compiles_to_one_graph_for_changing_sizes(device):
    compiled = torch.compile(fuse, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape, size in [((2, 1, 5, 6), None), ((3, 1, 7, 9), None), ((3, 1, 7, 9), (12, 20))]:
        assert_matches_reference(logits(shape, device=device), size, compiled)


def test_an_exported_graph_needs_only_torch():
    class Fusion(torch.nn.Module):
        def forward(self, seg_logits, class_logits, size):
            return fuse(seg_logits, class_logits, size)

    inputs = logits((2, 1, 4, 4))
    program = torch.export.export(Fusion(), (*inputs, (8, 6)))
    assert "ops.anet" not in program.graph_module.code
    assert_matches_reference(inputs, (8, 6), program.module())


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_torch_func_and_forward_derivatives_match_the_reference():
    inputs = tuple(x.detach() for x in logits((2, 1, 3, 4)))

    def derive(function):
        def total(*both):
            return function(*both, 5).sum()

        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(total(*(forward_ad.make_dual(x, x) for x in inputs))).tangent
        per_image = torch.func.vmap(torch.func.grad(total, (0, 1)))(*(x[:, None] for x in inputs))
        return tangent, per_image, torch.autograd.functional.jacobian(function, inputs, vectorize=True)

    torch.testing.assert_close(derive(fuse), derive(reference.fuse))


def test_a_recorded_graph_holds_the_operator():
    graph = make_fx(lambda *both: fuse(*both))(torch.zeros(2, 1, 3, 4), torch.zeros(2, 2))
    assert "ops.anet.fuse" in graph.code
    inputs = logits((2, 1, 3, 4))
    torch.testing.assert_close(graph(*inputs), reference.fuse(*inputs))


def test_small_probabilities_keep_their_digits(simd_level):
    for dtype, lowest in (torch.float32, -70), (torch.float64, -600):
        inputs = (
            torch.linspace(lowest, 20, 10_001, dtype=dtype).view(1, 1, 1, -1),
            torch.zeros(1, 2, dtype=dtype),
        )
        # Rounding a logit x alone moves its sigmoid by |x| / 2 epsilons.
        error = (fuse(*inputs) / reference.fuse(*(x.double() for x in inputs)) - 1).abs()
        assert (error <= (inputs[0].abs() + 4) * torch.finfo(dtype).eps).all()


def test_autocast_gives_float32_and_reaches_the_weights(device):
    layer = torch.nn.Conv2d(1, 1, 1).to(device)
    image, class_logits = logits((2, 1, 5, 5), device=device)
    with torch.autocast(device, torch.bfloat16):
        seg_logits = layer(image)
        out = fuse(seg_logits, class_logits, 9)
    assert (seg_logits.dtype, out.dtype) == (torch.bfloat16, torch.float32)
    expected = reference.fuse(seg_logits.float(), class_logits, 9)
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), layer.bias, retain_graph=True) for x in (out, expected)),
        rtol=0.02,
        atol=0,
    )


def test_extremes_saturate_and_nan_comes_through(backend):
    values = torch.tensor([-torch.inf, -1e30, -200, 0, 200, 1e30, torch.inf, torch.nan])
    seg_logits = values.expand(3, 1, 1, 8).to(backend.torch_device)
    class_logits = torch.tensor([[0, 500.0], [500, 0], [torch.nan, 0]]).to(backend.torch_device)
    torch.testing.assert_close(
        fuse(seg_logits, class_logits), reference.fuse(seg_logits, class_logits), equal_nan=True
    )


def test_strided_inputs(backend):
    seg_logits, class_logits = logits((2, 1, 6, 8), device=backend.torch_device)
    assert_matches_reference([seg_logits.mT[:, :, ::2], class_logits.T], None)


@pytest.mark.parametrize("shape", [(0, 1, 4, 4), (2, 1, 0, 4)])
def test_empty_inputs_give_empty_maps_and_zero_gradients(shape):
    inputs = logits(shape)
    out = fuse(*inputs)
    assert out.shape == shape
    assert not torch.autograd.grad(out.sum(), inputs[1])[0].any()


def test_bad_arguments_are_named():
    seg_logits, class_logits = logits((2, 1, 4, 4))
    with pytest.raises(ValueError, match=r"seg_logits must have shape \(B, 1, h, w\), got \(2, 4, 4\)"):
        fuse(seg_logits[:, 0], class_logits)
    with pytest.raises(ValueError, match=r"class_logits must have shape \(2, 2\) or \(2, 3\), got \(1, 2\)"):
        fuse(seg_logits, class_logits[:1])
    with pytest.raises(ValueError, match="mixed devices: seg_logits on cpu, class_logits on meta"):
        fuse(seg_logits, class_logits.to("meta"))
    with pytest.raises(TypeError, match="floating point"):
        fuse(seg_logits.long(), class_logits)
    with pytest.raises(ValueError, match="size must be a positive height and width"):
        fuse(seg_logits, class_logits, (0, 3))
    with pytest.raises(ValueError, match="sides must be positive"):
        fuse(seg_logits[:, :, :0], class_logits, 3)
    (gradient,) = torch.autograd.grad(fuse(seg_logits, class_logits).sum(), seg_logits, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        gradient.sum().backward()
