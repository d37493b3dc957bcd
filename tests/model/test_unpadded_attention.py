import shutil
from functools import partial

import pytest
import torch
from torch.nn import functional as F

from pipeline.model import attention
from pipeline.model.packing import Unpadded

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="the kernel needs g++")
HEADS = 3


def sentence_by_sentence(query, key, value, query_offsets, key_offsets, causal):
    """The reference, on [tokens, heads, head width]."""
    sides = (query, query_offsets), (key, key_offsets), (value, key_offsets)
    sentences = zip(*(x.transpose(0, 1).split(o.diff().tolist(), 1) for x, o in sides), strict=True)
    contexts = [F.scaled_dot_product_attention(*parts, is_causal=causal) for parts in sentences]
    return torch.cat(contexts, 1).transpose(0, 1)


def layout(lengths):
    return Unpadded(None, None, torch.tensor([0, *lengths]).cumsum(0).int(), longest=70)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("head_width", "spread"), [(2, 1), (32, 1), (40, 1), (64, 6)])
def test_the_kernel_equals_torchs_attention(head_width, spread, causal, threads, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    asking = layout([70, 1, 16, 17, 3, 0, 0])
    asked = asking if causal else layout([9, 70, 1, 33, 4, 0, 0])
    width = HEADS * head_width
    query = (spread * torch.randn(107, 2 * width))[:, :width].requires_grad_()
    key_value = (spread * torch.randn(int(asked.offsets[-1]), 2 * width)).requires_grad_()
    key, value = key_value.double().unflatten(1, (2, HEADS, -1)).unbind(1)
    heads, offsets = query.double().unflatten(1, (HEADS, -1)), (asking.offsets, asked.offsets)
    expected = sentence_by_sentence(heads, key, value, *offsets, causal).flatten(1).float()
    found = attention.attend(query, key_value, asking, asked, HEADS, causal)
    close, weights = {"rtol": 1e-4, "atol": 1e-5 * spread**3}, torch.randn_like(found)
    torch.testing.assert_close(found, expected, **close)
    gradients = (torch.autograd.grad(x, (query, key_value), weights) for x in (found, expected))
    torch.testing.assert_close(*gradients, **close)


@pytest.mark.parametrize("head_width", [6, 32])
def test_in_bf16_it_rounds_its_results_and_nothing_else(head_width):
    torch.manual_seed(0)
    sentences, width = layout([20, 3]), HEADS * head_width
    query, key_value, weights = (torch.randn(23, n * width).bfloat16() for n in (1, 2, 1))

    def results(dtype):
        given = [x.to(dtype).requires_grad_() for x in (query, key_value)]
        context = attention.attend(*given, sentences, sentences, HEADS, causal=True)
        return [x.bfloat16() for x in (context, *torch.autograd.grad(context, given, weights))]

    torch.testing.assert_close(results(torch.bfloat16), results(torch.float32), rtol=0, atol=0)


@pytest.mark.parametrize("causal", [False, True])
def test_flash_attention_is_asked_for_the_same(causal, monkeypatch):
    """torch's `varlen_attn` runs down to its CUDA kernel, for which the reference stands in."""

    def kernel(query, key, value, query_offsets, key_offsets, _, __, is_causal, *___):
        found = sentence_by_sentence(query, key, value, query_offsets, key_offsets, is_causal)
        return found, None, None

    pytest.importorskip("torch.nn.attention.varlen")
    monkeypatch.setattr(torch.ops.torch_attn, "_varlen_attn", kernel, raising=False)
    asking = layout([5, 2])
    given = torch.randn(7, 24), torch.randn(7, 48), asking, asking if causal else layout([3, 4])
    torch.testing.assert_close(
        attention._flash(*given, HEADS, causal), attention.attend(*given, HEADS, causal)
    )
