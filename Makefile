# Entry points for people and for CI. CMake does the building; `make help` lists the targets.

PY := .venv/bin/python
BENCH_PY := .venv-bench/bin/python
TORCH_PY := .venv-torch/bin/python
MINDSPORE_TESTS := test/frontends/mindspore/framework
PADDLE_TESTS := test/frontends/paddle/live
TORCH_TESTS := test/examples/torch test/frontends/torch test/python
ON_ALL_CORES := --numprocesses=auto --maxprocesses=8 --dist=worksteal
LIT := /usr/lib/llvm-22/bin/lit
CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.c' '*.cpp' '*.h' '*.hpp'))

# Paths reach recipes through the environment, where no character in them needs quoting.
MODEL :=
INPUTS :=
override MODEL := $(value MODEL)
override INPUTS := $(value INPUTS)
PREFIX := /usr/local
override PREFIX := $(value PREFIX)
export MODEL INPUTS PREFIX

# Prerequisites run in the order written, so that set-up precedes the build. Ninja is parallel.
.NOTPARALLEL:
.PHONY: build demo test fuzz conformance test-install test-models sweep bench accuracy gpu-bundle lint \
        install wheel runtime-aarch64 runtime-sanitized test-sanitized \
        random-graphs test-examples test-mindspore test-paddle setup-mindspore setup-paddle \
        format docs setup setup-bench setup-examples setup-export setup-ray setup-torch clean help

build: build/build.ninja ## Build the programs into build/bin
	cmake --build build

build/build.ninja:
	cmake -G Ninja -B build

runtime-aarch64: build/build.ninja ## Build only the runtime for AArch64, into build/aarch64
	cmake --build build --target runtime-aarch64

install: setup build ## Install the compiler, the runtime and their packages [PREFIX=/usr/local]
	cmake --install build --strip --prefix "$$PREFIX"

wheel: setup ## Build the Python package into dist/
	$(PY) -m pip wheel --no-deps --wheel-dir dist .

build/asan/build.ninja: SANITIZE := address,undefined
build/tsan/build.ninja: SANITIZE := thread
build/asan/build.ninja build/tsan/build.ninja:
	cmake -G Ninja -B $(@D) -DINGOT_BUILD_COMPILER=OFF -DINGOT_SANITIZE=$(SANITIZE)

runtime-sanitized: build/asan/build.ninja build/tsan/build.ninja ## Build the runtime with sanitizers
	cmake --build build/asan --target ingot-stress ingot-core-tests
	cmake --build build/tsan --target ingot-stress ingot-core-tests

test-sanitized: setup runtime-sanitized ## Run all of the runtime's unit tests with sanitizers (slow)
	cmake --build build/asan --target ingot-runtime-tests
	build/asan/bin/ingot-runtime-tests --gtest_brief=1
	cmake --build build/tsan --target ingot-runtime-tests
	build/tsan/bin/ingot-runtime-tests --gtest_brief=1

demo: setup build ## Compile a model to an executable and run it [MODEL=FILE [INPUTS=FILE.npz]]
	@$(PY) examples/demo.py $${MODEL:+--model="$$MODEL"} $${INPUTS:+--inputs="$$INPUTS"}

test: setup setup-ray setup-examples build runtime-sanitized ## Run the unit, lit, end-to-end and conformance tests
	build/bin/ingot-runtime-tests --gtest_brief=1
	build/bin/ingot-dialect-tests --gtest_brief=1
	build/bin/ingot-pass-tests --gtest_brief=1
	$(LIT) -sv test
	@scripts/install-overlay.sh .venv cutlass requirements/cutlass.txt
	@scripts/install-overlay.sh .venv tosa requirements/tosa.txt
	$(PY) -m pytest $(ON_ALL_CORES) test $(addprefix --ignore=,test/install test/models \
	    test/examples/pretrained $(MINDSPORE_TESTS) $(PADDLE_TESTS) $(TORCH_TESTS))
	$(TORCH_PY) -m pytest $(ON_ALL_CORES) $(TORCH_TESTS)
	$(PY) -m conformance --check
	$(PY) -m conformance --check --target cuda

fuzz: setup setup-torch build ## Fuzz the readers, with AddressSanitizer and UBSan (slow) [ARGS=--help]
	@test -e build/fuzz/build.ninja || cmake -G Ninja -B build/fuzz -DINGOT_FUZZ=ON
	cmake --build build/fuzz --target test/fuzz/all
	@$(PY) -m test.fuzz $(ARGS)

conformance: setup build ## Run the node tests of ONNX [ARGS=--help]
	@$(PY) -m conformance $(ARGS)

random-graphs: setup build ## Check random graphs on every path, and against ONNX Runtime [ARGS=0..9999]
	@$(PY) -m test.random_graphs $(ARGS)

test-install: setup ## Check the wheel, a git URL and the runtime alone (slow; builds each) [ARGS=-kwheel]
	$(PY) -m pytest test/install --capture=no --verbose $(ARGS)

test-models: setup setup-export build ## Check real models against ONNX Runtime (slow; downloads) [ARGS=-kgpt2]
	$(BENCH_PY) -m pytest test/models --capture=no --verbose $(ARGS)

test-examples: setup-examples build ## Run the examples on pretrained models (downloads 600 MB)
	$(TORCH_PY) -m pytest test/examples/pretrained --capture=no --verbose

test-mindspore: setup-mindspore build ## Check whole models against MindSpore (slow) [ARGS=-kbert]
	GLOG_v=3 .venv-mindspore/bin/python -m pytest $(MINDSPORE_TESTS) --capture=no --verbose $(ARGS)

test-paddle: setup-paddle build ## Check whole models against PaddlePaddle 3 and 2 (slow) [ARGS=-kocr]
	.venv-paddle/bin/python -m pytest $(PADDLE_TESTS) --capture=no --verbose $(ARGS)

sweep: setup-export build ## Check over 100 PyTorch architectures against eager PyTorch [ARGS=--help]
	@PYTHONPATH=.venv-bench/exporters $(BENCH_PY) -m benchmarks.sweep $(ARGS)

bench: setup-export build ## Time Ingot and its peers [ARGS=--help]
	@$(BENCH_PY) -m benchmarks $(ARGS)

accuracy: setup-export build ## Measure what quantization costs, beside ONNX Runtime's quantizer [ARGS=--help]
	@$(BENCH_PY) -m benchmarks.accuracy $(ARGS)

gpu-bundle: setup setup-export build ## Pack checks and timings to take to a GPU [ARGS=--help]
	@$(BENCH_PY) -c 'from test.models.zoo import export_timed; export_timed()'
	@$(PY) -m benchmarks.gpu.pack $(ARGS)

# clang-tidy reads generated headers and Ninja's record of includes, so it needs the build.
lint: setup build ## Check formatting, C++ with clang-tidy, and Python with ruff and mypy
	@clang-format-22 --dry-run --Werror $(or $(CXX_FILES),$(error git lists no C++ files))
	$(PY) -m ruff format --check
	$(PY) -m ruff check
	$(PY) -m mypy
	$(PY) scripts/clang_tidy.py

format: setup ## Format C++ and Python in place
	@clang-format-22 -i $(or $(CXX_FILES),$(error git lists no C++ files))
	$(PY) -m ruff check --select I --fix
	$(PY) -m ruff format

docs: build/build.ninja ## Regenerate the dialect and pass reference
	cmake --build build --target ingot-docs

setup: ## Install missing Debian packages, and the Python environment .venv
	@scripts/install-packages.sh
	@scripts/install-venv.sh .venv requirements/dev.txt

setup-torch: setup ## The same with .venv-torch, which holds PyTorch for the tests
	@scripts/install-torch.sh .venv-torch requirements/torch.txt

setup-examples: setup-torch ## The same with .venv-torch/examples, which holds transformers
	@scripts/install-overlay.sh .venv-torch examples requirements/examples.txt

setup-ray: setup ## The same with .venv/ray, which holds Ray for its example
	@scripts/install-overlay.sh .venv ray requirements/ray.txt

setup-mindspore: setup ## The same with .venv-mindspore, which holds MindSpore (3 GB)
	@scripts/install-venv.sh .venv-mindspore requirements/mindspore.txt

setup-paddle: setup ## The same with .venv-paddle, which holds PaddlePaddle 3 and 2
	@scripts/install-venv.sh .venv-paddle requirements/paddle.txt
	@scripts/install-overlay.sh .venv-paddle legacy requirements/paddle-legacy.txt

setup-bench: ## The same with .venv-bench, which holds PyTorch and the peers (6 GB)
	@scripts/install-packages.sh
	@scripts/install-venv.sh .venv-bench requirements/bench.txt

setup-export: setup-bench
	@scripts/install-overlay.sh .venv-bench exporters requirements/export.txt

clean: ## Remove the build; keep the Python environments and downloaded models
	rm -rf build build-wheel dist

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14
