PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

FUZZ ?= -max_total_time=60

.PHONY: demo test lint fuzz bench example

demo: $(INSTALLED)
	$(BIN)/gpuisa ls examples/saxpy.bundle
	$(BIN)/gpuisa dis examples/saxpy.bundle -t gfx1100 -k row_sums
	$(BIN)/gpuisa asm --raw -t gfx900 examples/countdown.s | $(BIN)/gpuisa dis --raw -t gfx900 -

# An editable install has no bytecode until Python writes it, which some environments forbid.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[lint]'
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Debian's clang-22.
fuzz: $(INSTALLED)
	$(BIN)/pip install --quiet --editable '.[fuzz]'
	tests/fuzz.sh $(BIN)/python $(FUZZ)

# Needs Debian's llvm-22 and librocsparse0. An old pip writes a `gpuisa` script that imports `re` for its own use.
bench: $(INSTALLED)
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --editable '.[judges]'
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m gpuisa.isa.build_images
	$(BIN)/python -m gpuisa.reference.build_contents
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/emulation.py

# Needs Debian's clang-22, clang-tools-22 and lld-22. The result is committed, so that the demo needs neither.
example:
	clang-22 -O2 -nogpuinc -nogpulib -fno-ident -fuse-cuid=none --offload-device-only --offload-compress \
		--offload-arch=gfx900 --offload-arch=gfx1100 examples/saxpy.hip -o examples/saxpy.bundle

$(INSTALLED): pyproject.toml setup.py $(wildcard src/gpuisa/*/*.[ch] src/gpuisa/*/*/*.h)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@
