"""PyTorch's side of each timing, in half precision and with its inputs already on the device."""

import signal
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from .case import Case
from .result import COMPILED, CUBLAS

Call = Callable[[], object]


def _classifier(architecture: str) -> Any:
    import timm

    model = timm.create_model(architecture)
    # As initialised, these networks give mostly zeros, on which a GPU draws less power.
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            torch.nn.init.constant_(norm.weight, 0.5)
            norm.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(2, 3, 224, 224))
    return model.to(memory_format=torch.channels_last)


def _encoder(**sizes: int) -> Any:
    from transformers import BertConfig, BertModel

    return BertModel(BertConfig(**sizes), add_pooling_layer=False)


def _gpt2() -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config(use_cache=False))


#: The architectures that were exported, with fresh weights. None needs the network.
MODELS: dict[str, Callable[[], Any]] = {
    "resnet50": partial(_classifier, "resnet50"),
    "mobilenetv3": partial(_classifier, "mobilenetv3_large_100"),
    "bert": _encoder,
    "minilm": partial(_encoder, hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "gpt2": _gpt2,
}


def _finished(function: Call, device: str) -> Call:
    """Waits for the stream, as `ingot_run` does."""
    if device == "cpu":
        return function
    wait = torch.cuda.current_stream().synchronize

    def call() -> object:
        output = function()
        wait()
        return output

    return call


def _matmul(case: Case, device: str) -> Call:
    a, b = (torch.from_numpy(array).to(device) for array in case.inputs(0).values())
    y = a.new_empty(len(a), len(b))
    call = _finished(partial(torch.matmul, a, b.T, out=y), device)
    call()
    case.compare(0, {"y": y.cpu().numpy()})
    return call


def _forward(case: Case, model: Any, device: str) -> Call:
    inputs = {n: torch.from_numpy(x).to(device) for n, x in case.inputs(0).items() if x.size}
    images = [inputs.pop("image")] if "image" in inputs else []
    images = [x.half().contiguous(memory_format=torch.channels_last) for x in images]
    # Otherwise a CUDA graph would copy its inputs in every call, which Ingot does not.
    for tensor in (*images, *inputs.values()):
        torch._dynamo.mark_static_address(tensor)

    def forward() -> Any:
        with torch.inference_mode():
            output = model(*images, **inputs)
        return output if images else output[0]

    [(_, shape)] = case.steps[0].outputs.values()
    output = forward()
    if list(output.shape) != shape or not output.isfinite().all():
        raise RuntimeError(f"the output is {list(output.shape)}, but must be {shape} and finite")
    return _finished(forward, device)


class _Impatience(BaseException):
    """Passes through the compiler's own handlers, as an interrupt does."""


def _compiled(case: Case, model: Any, device: str, patience: int, notes: list[str]) -> Call:
    def give_up(*_: object) -> None:
        raise _Impatience

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(patience)
    try:
        call = _forward(case, torch.compile(model, mode="reduce-overhead", dynamic=False), device)
        # The first call compiled and warmed up, the second records, and the third replays.
        call()
        call()
    except _Impatience:
        raise TimeoutError(f"it took more than {patience} s; raise --patience") from None
    finally:
        signal.alarm(0)
    # Either would make the peer slower than it should be.
    counters = torch._dynamo.utils.counters
    if breaks := sum(counters["graph_break"].values()):
        notes.append(f"{COMPILED} has {breaks} graph breaks")
    if skips := counters["inductor"]["cudagraph_skips"]:
        notes.append(f"{COMPILED} left {skips} graphs out of CUDA graphs")
    return call


def engines(
    case: Case, device: str, patience: int, notes: list[str]
) -> Iterator[tuple[str, Callable[[], Call]]]:
    """Each peer's name, and what prepares its call."""
    if case.operations:
        yield CUBLAS, partial(_matmul, case, device)
        return
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    model = MODELS[case.peer]().eval().requires_grad_(False).to(device, torch.half)
    yield "eager", partial(_forward, case, model, device)
    yield COMPILED, partial(_compiled, case, model, device, patience, notes)


def profile(call: Call, calls: int) -> dict[str, float]:
    """The microseconds that one call spends in each kernel. Ingot's are seen too, through CUPTI."""
    with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profiler:
        for _ in range(calls):
            call()
    return {
        event.key: event.self_device_time_total / calls
        for event in profiler.key_averages()
        if event.device_type == torch.autograd.DeviceType.CUDA and not event.is_user_annotation
    }
