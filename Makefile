# `make demo` and `make test` install what is missing first. See docs/install.md.

CARGO ?= cargo
PYTHON ?= python3
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
MINDC := $(TARGET)/release/mindc
VENV := $(TARGET)/venv
LIT := $(or $(MLIR_SYS_220_PREFIX),/usr/lib/llvm-22)/bin/lit
DEMO := run examples/digits.mind --input data=examples/data/digits.csv

.PHONY: demo build test test-rust test-lit test-python test-without-llvm lint bench packages test-packages
.NOTPARALLEL:

demo: build
	"$(MINDC)" $(DEMO)

build: packages
	$(CARGO) build --release --locked

test: test-rust test-lit test-python

# The release profile, so that the tests share the dependencies' build with the demo and check what is shipped.
test-rust: test-packages
	$(CARGO) test --release --locked

test-lit: build test-packages
	MINDC="$(MINDC)" MIND_LIT_OUTPUT="$(TARGET)/lit" "$(LIT)" -sv lit-tests

test-python: build venv
	MINDC="$(MINDC)" "$(VENV)/bin/python" -m pytest -q python

# The debug profile, which also verifies the IR after every pass.
test-without-llvm:
	$(CARGO) run --locked --no-default-features -- $(DEMO)

lint: packages venv
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets --no-default-features -- -D warnings
	$(CARGO) clippy --locked --all-targets --release -- -D warnings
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
