# `make demo` and `make test` install what is missing first. See docs/install.md.

CARGO ?= cargo
PYTHON ?= python3
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
MINDC := $(TARGET)/release/mindc
CHECKED := $(TARGET)/debug/mindc
VENV := $(TARGET)/venv
LIT := $(or $(MLIR_SYS_220_PREFIX),/usr/lib/llvm-22)/bin/lit
DEMO := run examples/digits.mind --input data=examples/data/digits.csv
SAMPLES := $(wildcard tests/frozen/* examples/*.mind examples/*.ir examples/mim/*.mim)

.PHONY: demo build wheel test-wheel checked plugin test test-rust test-format test-lit test-python test-without-llvm lint bench packages test-packages
.NOTPARALLEL:

demo: build
	"$(MINDC)" $(DEMO)

build: packages
	$(CARGO) build --release --locked --features linker

# auditwheel finds the oldest glibc that will do.
wheel: packages venv
	rm -rf "$(TARGET)/wheels"
	"$(VENV)/bin/maturin" build --release --compatibility linux --auditwheel skip --out "$(TARGET)/wheels"
	PATH="$(VENV)/bin:$$PATH" auditwheel repair --wheel-dir dist "$(TARGET)"/wheels/*.whl

test-wheel: wheel
	scripts/check-wheel "$$(ls -t dist/*.whl | head -n 1)"

# The dialect for `mlir-opt --load-dialect-plugin`. The debug profile shares its dependencies with test-without-llvm.
# It is no cdylib, which would hide the C++ symbols by which MLIR tells traits apart.
plugin: packages
	$(CARGO) rustc --locked --lib --no-default-features --features plugin --crate-type staticlib
	$(CXX) -shared -u mlirGetDialectPluginInfo "$(TARGET)/debug/libmindc.a" -o "$(TARGET)/MindPlugin.so"

test: test-rust test-format test-lit test-python

# The test profile verifies the program after every stage, and checks the compiler's arithmetic for overflow.
test-rust: test-packages
	$(CARGO) test --locked

# It is no part of `lint`, which builds no mindc.
test-format: checked
	"$(CHECKED)" fmt --check $(filter-out target/,$(wildcard */))

test-lit: plugin checked
	MINDC="$(CHECKED)" MIND_PLUGIN="$(TARGET)/MindPlugin.so" MIND_LIT_OUTPUT="$(TARGET)/lit" "$(LIT)" -sv lit-tests

test-python: checked venv
	MINDC="$(CHECKED)" "$(VENV)/bin/python" -m pytest -q python

# The binary that the Rust tests run.
checked: test-packages
	$(CARGO) test --locked --no-run --test e2e

# One build serves the demo and the fuzz targets, which each read all the samples once.
test-without-llvm:
	$(CARGO) build --locked --workspace --no-default-features
	"$(CHECKED)" $(DEMO)
	for target in $(basename $(notdir $(wildcard fuzz/fuzz_targets/*.rs))); do \
	    "$(TARGET)/debug/$$target" $(SAMPLES) 2> "$(TARGET)/fuzz.log" || { cat "$(TARGET)/fuzz.log"; exit 1; }; done

lint: packages venv
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets --no-default-features -- -D warnings
	$(CARGO) clippy --locked --all-targets -- -D warnings
	scripts/lint-python "$(VENV)/bin"

bench: build
	MINDC="$(MINDC)" benches/run

packages:
	@scripts/install-packages build link

test-packages:
	@scripts/install-packages build link test

.PHONY: venv
venv: test-packages
	@cmp -s python/requirements-dev.txt "$(VENV)/installed" || { \
	    echo "Installing python/requirements-dev.txt into $(VENV)" && \
	    $(PYTHON) -m venv "$(VENV)" && \
	    "$(VENV)/bin/pip" install -q -r python/requirements-dev.txt && \
	    cp python/requirements-dev.txt "$(VENV)/installed"; }
