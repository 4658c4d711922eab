export PATH := justfile_directory() / ".venv/bin:" + env("PATH")

sweep := "pytest -m sweep"

_default:
    @just --list

# Make .venv, with everything that the tests need
setup:
    ./quickstart setup

# Record the expert on four tasks
demo:
    ./quickstart demo

# Run the tests; arguments go to pytest
test *arguments:
    ./quickstart test {{ arguments }}

# Format, lint, and check types and imports
lint:
    ruff format .
    ruff check --fix .
    mypy
    lint-imports

# Do all that CI does
ci:
    .ci/run

# Measure speed against plain Meta-World, on a quiet machine; name some benchmarks to run only those
bench *names="node raster runs clients plus adapt":
    status=0; for name in {{ names }}; do python -m benchmarks.$name || status=1; done; exit $status

# Compare states and frames with plain Meta-World on all 50 tasks
parity:
    {{ sweep }} -n 2 tests/node/test_parity.py

# Compare the rasteriser with OpenGL on all 50 tasks
fidelity:
    python -m benchmarks.fidelity

# Inflict over 200 seeded faults on real runs, and 100,000 bad requests on a node
chaos:
    pytest -m 'sweep or not sweep' -n 2 tests/faults

# Watch memory, files and latency over 100,000 controls
soak *arguments:
    python -m benchmarks.soak {{ arguments }}

# Install from a wheel and from git, in clean environments
install-check:
    {{ sweep }} tests/test_install.py

# Run every exhaustive test
sweeps:
    {{ sweep }} -n 2

# Write pins/constraints.txt from what .venv has installed
constraints:
    uv pip freeze --exclude-editable --python .venv/bin/python > pins/constraints.txt
