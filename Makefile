# Each target sets up a virtual environment of its own, at the versions in requirements/.
PYTHON ?= python3
PINS := requirements/pins.txt
EXTRAS := .[anndata,dask,graph,map,parquet,sklearn]

.PHONY: demo test pytest test-long test-lowest lint bench browser clean

demo: .venv-demo/ready
	@mkdir -p build
	.venv-demo/bin/distal cluster examples/penguins.csv --keep species --keep year -k 3 --report build/penguins.html

test: .venv/ready browser
	$(MAKE) --no-print-directory -j 2 lint pytest

# Three workers keep two cores busy, since some tests wait for other processes.
pytest: .venv/ready
	.venv/bin/pytest -q -n 3 --dist worksteal

# The tests that would take `make test` past ten minutes, most of them under other instruction sets.
test-long: .venv/ready
	.venv/bin/pytest -q -n 2 -m minutes

# The tests again, on the oldest version of each dependency that pyproject.toml allows.
test-lowest: .venv-lowest/ready
	.venv-lowest/bin/pytest -q -n 2 --dist worksteal

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	DENO_NO_UPDATE_CHECK=1 .venv/bin/deno lint --quiet
	DENO_NO_UPDATE_CHECK=1 .venv/bin/deno fmt --check --quiet

# For example: make bench ARGS="pdist-cosine --shape 5000x300 --seed 7"
bench: .venv-bench/ready
	.venv-bench/bin/python -m benchmarks $(ARGS)

# The report's browser test needs Chromium, and says so when it skips. Only CI installs it, since that takes root.
browser:
ifdef CI
	command -v chromium || (apt-get update -qq && apt-get install -y -qq chromium)
endif

define environment
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install -q -c $(PINS) uv
	$(@D)/bin/uv pip install -q --python $(@D)/bin/python --compile-bytecode -c $(PINS) $(1)
	touch $@
endef

.venv-demo/ready: pyproject.toml $(PINS)
	$(call environment,-e .)

.venv/ready: pyproject.toml $(PINS) requirements/dev.txt
	$(call environment,-e "$(EXTRAS)" -r requirements/dev.txt)

.venv-bench/ready: pyproject.toml $(PINS) requirements/bench.txt
	$(call environment,-e ".[dask]" -r requirements/bench.txt)

.venv-lowest/ready: pyproject.toml $(PINS) requirements/dev.txt
	$(call environment,pytest pytest-xdist biopython odfpy openpyxl playwright polars pypdf scikit-bio xlwt)
	$(@D)/bin/uv pip install -q --python $(@D)/bin/python --resolution lowest-direct --reinstall -e "$(EXTRAS)"
	touch $@

clean:
	rm -rf .venv .venv-demo .venv-bench .venv-lowest build dist
