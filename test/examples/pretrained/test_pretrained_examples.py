"""The examples on their default models, which are downloaded."""

from test.examples.running import TRANSFORMERS, run_example, use_transformers
from test.harness import ROOT, call

#: Photographs by danielbuechele and vultilion (CC BY 2.0), which scikit-learn bundles.
PHOTOS = next(ROOT.glob(".venv/lib/python3*/site-packages/sklearn/datasets/images"))


def test_resnet_in_int8_names_a_palace(tmp_path):
    """So does the float model. The other photograph is of a dahlia, which ImageNet lacks."""
    module = tmp_path / "classifier.ingot"
    run_example("classify/quantize.py", PHOTOS, "-o", module, needs=TRANSFORMERS)
    printed = call("classify", module, PHOTOS / "china.jpg").stdout
    print(f"\n{printed}")
    assert "china.jpg: palace" in printed


def test_minilm_finds_the_answer():
    sentences = ["Reset your password", "Track your delivery", "Our opening hours"]
    printed = run_example("embed.py", "Where is my parcel?", *sentences, needs=TRANSFORMERS)
    print(f"\n{printed}")
    assert printed.splitlines()[0].endswith("Track your delivery")


def test_distilgpt2_writes_what_transformers_does():
    prompt, name = "The best way to learn a language is", "distilbert/distilgpt2"
    printed = run_example("generate.py", prompt, needs=TRANSFORMERS)
    print(f"\n{printed}")
    transformers = use_transformers()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.GPT2LMHeadModel.from_pretrained(name, use_kernels=False)
    ids = tokenizer.encode(prompt, return_tensors="pt")
    (text,) = network.generate(ids, max_new_tokens=40, do_sample=False)
    assert printed == tokenizer.decode(text) + "\n"
