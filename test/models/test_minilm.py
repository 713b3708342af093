"""One compiled MiniLM embeds real sentences at any batch size and length."""

import numpy as np
import pytest

from benchmarks.models import TOLERANCE, long_text, relative_error, tokenize

# Two by two, these say the same thing. Their lengths differ, so any batch of them has padding.
SENTENCES = [
    "A cat is asleep on the sofa.",
    "The kitten naps on the couch in the living room.",
    "The central bank raised interest rates again on Thursday to fight inflation.",
    "Borrowing costs went up as the Fed tightened policy.",
    "The compiler fuses loops to save memory traffic.",
    "Loop fusion is an optimisation that lets generated code read its data only once.",
    "Rain is expected tomorrow.",
    "The forecast says that it will be wet for most of the day.",
]


@pytest.mark.parametrize("batch", [1, 2, 3, 8])
def test_batches_padded_to_the_longest_sentence(run_both, batch):
    run_both("minilm", tokenize(SENTENCES[:batch]))


# From the shortest that the tokenizer writes to the longest that the model has positions for,
# through lengths that no vector or tile divides.
@pytest.mark.parametrize("length", [2, 7, 31, 128, 257, 512])
def test_lengths(run_both, length):
    inputs = tokenize([long_text()], length)
    assert inputs["attention_mask"].sum() == length
    run_both("minilm", inputs)


def test_padding_does_not_change_the_tokens_before_it(run_both):
    alone, _ = run_both("minilm", tokenize(SENTENCES[:1]))
    padded, _ = run_both("minilm", tokenize([SENTENCES[0], long_text()], 200))
    assert relative_error(padded[:1, : alone.shape[1]], alone) <= TOLERANCE


def test_each_sentence_is_nearest_to_its_paraphrase(run_both):
    inputs = tokenize(SENTENCES)
    tokens, _ = run_both("minilm", inputs)
    embeddings = (tokens * inputs["attention_mask"][..., None]).sum(axis=1)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    similarity = embeddings @ embeddings.T
    np.fill_diagonal(similarity, -1)
    assert similarity.argmax(axis=1).tolist() == [1, 0, 3, 2, 5, 4, 7, 6]


def test_more_tokens_than_positions_are_refused(run, output_file):
    process = run("minilm", tokenize([long_text()], 513))
    assert process.returncode == 1
    assert "512" in process.stderr
    assert not output_file.exists()
