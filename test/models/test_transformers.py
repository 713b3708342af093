"""BERT, GPT-2 and Whisper's encoder match ONNX Runtime, each with one module for all its sizes."""

import numpy as np
import onnxruntime
import pytest

from benchmarks.models import TOLERANCE, relative_error
from benchmarks.runtime import Context

from .zoo import ZOO, gpt2_cache, gpt2_step, gpt2_tokenizer, gpt2_tokens, sample, samples_of


@samples_of("bert", "gpt2", "whisper_encoder")
def test_matches(run_both, name, size):
    run_both(name, sample(name, size))


@pytest.fixture(scope="module")
def reference():
    return onnxruntime.InferenceSession(ZOO["gpt2"].path(), providers=["CPUExecutionProvider"])


@pytest.fixture
def context(compiled):
    module = compiled("gpt2", "--state", "present.*=past_key_values.*").module
    with Context(module, threads=2) as context:
        yield context


def centred(logits):
    """GPT-2 adds to all of a token's logits one offset, a sum of terms in the hundreds.

    Where they cancel, their rounding error exceeds the tolerance in either engine. The offset has
    no bearing on probabilities, so it is compared over the whole text and not in each step.
    """
    return logits - logits.mean(axis=-1, keepdims=True)


class Decoder:
    """Keeps ONNX Runtime, whose cache goes round by hand, in step with a context's empty state."""

    def __init__(self, context, reference, batch=1):
        self.context, self.reference = context, reference
        self.cache, self.past = gpt2_cache(batch, 0), 0
        self.logits = []

    def feed(self, ids):
        """Gives each row's likeliest next token, on which the two engines must agree."""
        inputs = gpt2_step(ids, self.past)
        self.context.bind(inputs, {})
        self.context.run()
        actual = self.context.result("logits")
        expected, *present = self.reference.run(None, inputs | self.cache)
        error = relative_error(centred(actual), centred(expected))
        assert error <= TOLERANCE, f"after {self.past} tokens"
        self.logits.append((actual, expected))
        np.testing.assert_array_equal(actual[:, -1].argmax(-1), expected[:, -1].argmax(-1))
        self.cache = dict(zip(self.cache, present, strict=True))
        self.past += ids.shape[1]
        return actual[:, -1:].argmax(-1)

    def generate(self, prompt, count):
        tokens = [self.feed(prompt)]
        while len(tokens) < count:
            tokens.append(self.feed(tokens[-1]))
        actual, expected = (np.concatenate(steps, 1) for steps in zip(*self.logits, strict=True))
        error = relative_error(actual, expected)
        print(f"[relative L2 error {error:.1e}]", end=" ")
        assert error <= TOLERANCE
        return np.concatenate(tokens, axis=1)


def test_one_module_takes_the_prompt_and_decodes(context, reference):
    prompt = gpt2_tokens("Monday, Tuesday, Wednesday,")
    # Enough tokens for the cache to outgrow its first allocations.
    tokens = Decoder(context, reference).generate(prompt, 70)
    assert gpt2_tokenizer().decode(tokens[0].tolist()).startswith(" Thursday, Friday")


def test_reset_starts_a_new_text_at_another_batch_size(context, reference):
    first, second = gpt2_tokens("One, two, three, four,"), gpt2_tokens("A, B, C, D,")
    alone = Decoder(context, reference).generate(first, 4)
    context.reset()
    both = Decoder(context, reference, batch=2).generate(np.concatenate([second, first]), 4)
    np.testing.assert_array_equal(both[1:], alone)


def test_several_tokens_follow_a_cache_that_a_failed_run_left_alone(context, reference):
    decoder = Decoder(context, reference)
    decoder.feed(gpt2_tokens("The quick brown fox"))
    with pytest.raises(RuntimeError, match="out of range"):
        decoder.feed(np.array([[10**6]]))
    decoder.generate(gpt2_tokens(" jumps over the lazy"), 3)
