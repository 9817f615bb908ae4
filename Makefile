PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DEMO_MODEL := build/demo.model
# More workers than cores, because the Kafka tests mostly wait. The kernels are compiled first, so that not each does.
PYTEST_FLAGS ?= -n 3 --dist loadfile
KERNEL_TESTS := tests/text tests/signals tests/engine tests/rules tests/phrases tests/routing tests/kafka/test_batches.py \
	tests/core/test_columns.py \
	tests/fuzz tests/learning/solvers tests/learning/test_training.py tests/learning/test_concepts.py \
	tests/learning/feedback tests/learning/few_shot

.PHONY: demo console test test-kernels test-others lint kafka bench headlines clean
.DELETE_ON_ERROR:

demo: $(VENV)/installed  ## Train the example profiles and replay the sample stream
	@mkdir -p build
	$(BIN)/filterd train profiles -o $(DEMO_MODEL)
	$(BIN)/filterd replay $(DEMO_MODEL) examples/stream.jsonl --readable
	$(BIN)/filterd replay $(DEMO_MODEL) examples/stream.jsonl --readable --format digests

console: $(VENV)/installed  ## Run a throwaway broker, the daemon and the console on invented stories; port CONSOLE_PORT (8470)
	@exec $(BIN)/python -m examples.console.run

test: $(VENV)/installed-test  ## Run every test, on a real broker where Kafka is involved
	@$(MAKE) --no-print-directory --jobs 2 --output-sync --keep-going test-kernels test-others

# With bounds checks, which need a build of their own. It is compiled while the other is.
test-kernels: $(VENV)/installed-test
	NUMBA_BOUNDSCHECK=1 nice $(BIN)/python -m pytest -q $(KERNEL_TESTS)

test-others: $(VENV)/installed-test
	$(BIN)/python -m tests.kafka.broker --fetch
	$(BIN)/python deploy/image/compile_kernels.py
	$(BIN)/python -m pytest $(PYTEST_FLAGS) $(addprefix --ignore=,$(KERNEL_TESTS))

lint: $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

kafka: $(BIN)/python  ## Run a throwaway broker on 127.0.0.1, port KAFKA_PORT (9092)
	@$(BIN)/python -m tests.kafka.broker

bench: $(VENV)/installed-bench  ## Measure speed beside the peers
	$(BIN)/python -m benchmarks.speed

headlines: $(VENV)/installed-bench  ## Measure the README's table again, on a real broker for the daemon's row
	$(BIN)/python -m tests.kafka.broker --fetch
	$(BIN)/python -m benchmarks.headlines

clean:
	rm -rf $(VENV) build dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "filterd needs Python 3.11 or later, and '$(PYTHON)' is missing or older. Try: make PYTHON=python3.12" >&2; exit 2; }
	@$(PYTHON) -m venv $(VENV) || { rm -rf $(VENV); \
		echo "Python's venv module is missing. On Debian or Ubuntu: apt-get install python3-venv" >&2; exit 2; }

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
