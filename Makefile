# Every target sets up what it needs in .venv. PYKLR_DATA names the folder that holds mstar/.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml setup.py $(wildcard csrc/*.hpp csrc/python/* csrc/include/*/*)
# The first two variables hold OpenBLAS to old kernels, which would flatter every ratio. The third
# would compile the sources at each start of a command, which no installed copy does.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
	$(BIN)/pytest bench -q --benchmark-autosave --benchmark-quiet
EIGEN = $$(echo $(CURDIR)/.venv/lib/*/site-packages/cmeel.prefix/include/eigen3)
BUILD_LIBRARY = PATH="$(CURDIR)/$(BIN):$$PATH" CMAKE_PREFIX_PATH="$(EIGEN)/../.." bash .ci/build-library
LAST_RELEASE := bd4c99c
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: demo test test-oldest test-library lint check-install sanitize sanitize-library fuzz
.PHONY: docs pictures sanitize-threads bench bench-full bench-compare bench-ci

demo: .venv/installed
	$(BIN)/pyklr demo

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

test-oldest: .venv/installed-oldest
	.venv/oldest/bin/python -m pytest $(ARGS)

test-library: .venv/installed-dev
	$(BUILD_LIBRARY) .venv/library
	PYKLR_LIBRARY=.venv/library $(BIN)/pytest tests/library $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

pictures: .venv/installed-dev
	$(BIN)/python docs/tools/draw_pictures.py

check-install: .venv/installed-dev
	PYTHON=$(BIN)/python bash .ci/check-install

sanitize: .venv/installed-dev
	PYTHON=$(BIN)/python bash .ci/sanitize $(ARGS)

sanitize-library: .venv/installed-dev
	CXXFLAGS="$(SANITIZERS)" $(BUILD_LIBRARY) .venv/sanitized
	PYKLR_LIBRARY=.venv/sanitized $(BIN)/pytest tests/library $(ARGS)

FUZZ_SECONDS ?= 300
fuzz: .venv/installed-dev
	mkdir -p .venv/fuzz/inputs && $(BIN)/python -m tests.library.small_model .venv/fuzz/inputs
	clang++ -std=c++17 -O1 -g -fsanitize=fuzzer $(SANITIZERS) -DPYKLR_SET=baseline -Icsrc \
		-Icsrc/include -isystem "$(EIGEN)" csrc/library/*.cpp tests/library/fuzz.cpp -o .venv/fuzz/run
	cd .venv/fuzz && ./run -max_total_time=$(FUZZ_SECONDS) -timeout=10 inputs

sanitize-threads: .venv/installed-dev
	$(CXX) -std=c++17 -O1 -g -fsanitize=thread -pthread -Icsrc -isystem "$(EIGEN)" \
		tests/core/pool.cpp -o .venv/pool
	TSAN_OPTIONS=halt_on_error=1:die_after_fork=0 setarch -R .venv/pool

bench: .venv/installed-bench
	$(BENCH) -m "not slow" $(ARGS)
	$(BIN)/python -m bench.history add

bench-full: .venv/installed-bench .venv/installed-torch .venv/release-$(LAST_RELEASE)
	$(BIN)/python -m bench.train_cnn
	PATH="$(CURDIR)/$(BIN):$$PATH" PYKLR_LAST_RELEASE=.venv/release-$(LAST_RELEASE) $(BENCH) $(ARGS)
	$(BIN)/python -m bench.history add

bench-ci: .venv/installed-dev
	$(BENCH) -m ci
	$(BIN)/python -m bench.history compare $(LAST_RELEASE)

bench-compare: .venv/installed-bench
	@test -f "$(OLD)" || { echo "Name a saved run: make bench-compare OLD=.benchmarks/…json"; exit 2; }
	$(BENCH) -m "not slow" $(ARGS)
	$(BIN)/python -m bench.ratios compare "$(OLD)"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

# The site is read from the sources, so this builds nothing.
.venv/installed-docs: | $(BIN)/python
	$(BIN)/pip install --quiet "mkdocs>=1.6,<2" mkdocs-material mkdocstrings-python ruff
	touch $@

.venv/installed-torch: | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0
	touch $@

.venv/release-%: | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --target $@ "git+file://$(CURDIR)@$*"

# It shares the checkout's compiled core.
.venv/installed-oldest: pyproject.toml .venv/installed-dev
	$(PYTHON) -m venv --clear .venv/oldest
	$(BIN)/python .ci/oldest.py > .venv/oldest/requirements.txt
	.venv/oldest/bin/pip install --quiet --requirement .venv/oldest/requirements.txt
	touch $@

.venv/installed-%: $(SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dask,geo,onnx,parquet,sicd,dev,$*]'
	touch $@ .venv/installed
