"""Correct PyTorch code that an allocator could disturb. None of it may be red under the guard."""

import pytest
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Sequential(
            nn.Conv2d(3, 13, 3), nn.BatchNorm2d(13), nn.ReLU(), nn.Conv2d(13, 32, 3, stride=2)
        )
        self.attention = nn.TransformerEncoderLayer(32, 4, 50, batch_first=True)
        self.head = nn.Linear(32, 5)

    def forward(self, images):
        return self.head(self.attention(self.conv(images).flatten(2).transpose(1, 2)).mean(1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_training_with_convolutions_and_attention(dtype):
    torch.manual_seed(0)
    net, losses = Net().cuda(), []
    images, labels = torch.randn(7, 3, 19, 19, device="cuda"), torch.arange(7, device="cuda") % 5
    optimizer = torch.optim.AdamW(net.parameters(), lr=3e-3)
    for _ in range(40):
        with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
            loss = nn.functional.cross_entropy(net(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2


def test_a_recurrent_net_leaves_a_tensor_to_a_static_destructor():
    net = nn.LSTM(5, 7, num_layers=2, dropout=0.5).cuda()
    net(torch.ones(3, 2, 5, device="cuda"))[0].sum().backward()
    assert all(weight.grad.isfinite().all() for weight in net.parameters())


def test_an_exception_frees_temporaries():
    with pytest.raises(RuntimeError, match="must match"):
        torch.ones(3, device="cuda") + torch.ones(4, device="cuda")


def test_a_recorded_stream_outlives_the_tensor():
    stream, slow = torch.cuda.Stream(), torch.ones(4096, 4096, device="cuda")
    x = torch.ones(1001, device="cuda")
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(5):
            slow @ slow
        y = x + 1
    x.record_stream(stream)
    del x
    stream.synchronize()
    assert (y == 2).all()


def test_a_graph_allocates_and_is_replayed():
    x, graph = torch.ones(1001, device="cuda"), torch.cuda.CUDAGraph()
    (x + 1) * 2
    with torch.cuda.graph(graph):
        y = (x + 1) * 2
    x.fill_(2)
    graph.replay()
    assert (y == 6).all()


def test_memory_figures():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    torch.ones(2**20, dtype=torch.uint8, device="cuda")
    assert torch.cuda.memory_allocated() == before
    assert torch.cuda.max_memory_allocated() == before + 2**20
    assert "Allocated memory" in torch.cuda.memory_summary()
    torch.cuda.empty_cache()


def test_running_out_of_memory():
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(2**45, device="cuda")


def test_ipc():
    from torch.multiprocessing.reductions import reduce_tensor

    assert reduce_tensor(torch.ones(5, device="cuda"))


def test_a_snapshot():
    assert isinstance(torch.cuda.memory_snapshot(), list)


def test_compiled_with_graphs():
    double = torch.compile(lambda x: x * 2 + 1, mode="reduce-overhead")
    for _ in range(3):
        assert (double(torch.ones(1001, device="cuda")) == 3).all()
