import warnings

import graphcc
import pytest

torch = pytest.importorskip("torch")
backend = pytest.importorskip("graphcc.pytorch").backend
close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def strict():
    torch.compiler.reset()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "graphcc")
        yield


def network():
    nn = torch.nn
    layers = nn.Conv1d(3, 8, 3), nn.BatchNorm1d(8), nn.GELU(), nn.Dropout(), nn.Flatten(0, 1)
    return nn.Sequential(*layers).eval()


def test_from_torch():
    net, x = network(), torch.randn(5, 3, 9)
    model = graphcc.from_torch(net, (x[:2],), dynamic_shapes=({0: "batch"},))
    close(torch.from_numpy(model(x)), net(x))


@torch.no_grad()
def test_dynamic_shapes_and_new_weights():
    def forward(x):
        return net(x).reshape(x.shape[0], -1) / x.shape[2]

    net, graphs = network(), []
    compiled = torch.compile(
        forward, backend=lambda *a: graphs.append(backend(*a)) or graphs[-1], dynamic=True
    )
    for shape in ((2, 3, 9), (5, 3, 20), (4, 3, 7)):
        close(compiled(x := torch.randn(shape)), forward(x))
    assert [len(graph.models) for graph in graphs] == [1]
    net[0].weight.mul_(2)
    close(compiled(x), forward(x))


def test_gradients_come_from_pytorch():
    net, x = network(), torch.randn(2, 3, 9, requires_grad=True)
    both = (torch.compile(net, backend=backend), net)
    close(*(torch.autograd.grad(f(x).square().sum(), (x, net[0].weight)) for f in both))


@pytest.mark.parametrize(
    "function", [lambda x: torch.linalg.eigvalsh(x @ x.T), lambda x: x.mul_(2) + 1]
)
def test_the_rest_runs_in_pytorch_with_one_warning(function):
    compiled, x = torch.compile(function, backend=backend), torch.randn(3, 3)
    with pytest.warns(UserWarning, match="graphcc leaves a graph") as caught:
        for _ in range(2):
            ours, theirs = x.clone(), x.clone()
            close((compiled(ours), ours), (function(theirs), theirs))
    assert sum("graphcc" in str(warning.message) for warning in caught) == 1
