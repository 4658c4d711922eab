export PATH := justfile_directory() / ".venv/bin:" + justfile_directory() / ".tools/bin:" + env("PATH")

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
bench *names="targets node raster runs peers evaluate metaworld training replay clients plus adapt piper libero viewer large_runs":
    status=0; for name in {{ names }}; do python -m benchmarks.$name || status=1; done; exit $status

# Compare states, frames and the multi-task evaluation with plain Meta-World on all 50 tasks
parity:
    {{ sweep }} -n 2 tests/node/families/metaworld/test_parity.py tests/node/families/metaworld/test_multi_task.py

# Compare states, outcomes and frames with plain LIBERO on all 40 tasks, and take LIBERO through every command
libero-parity:
    {{ sweep }} -s tests/node/families/libero tests/client/bridges/test_bridges_libero.py

# Compare the rasteriser with OpenGL on all 50 tasks of Meta-World, and on LIBERO's 40
fidelity:
    python -m benchmarks.fidelity
    python -m benchmarks.fidelity --libero all

# Inflict 1,000 seeded faults on real runs, and 100,000 bad requests on a node
chaos:
    pytest -m 'sweep or not sweep' -n 2 tests/faults

# Play piper's 720 episodes and replay them; try blind policies, fixed lists of actions, the example and delays
piper *parts="protocol blind no_feedback hidden learning delay":
    python -m benchmarks.piper {{ parts }}

# Compare piper's controller with robosuite's, which it installs into .tools
check-controller folder=".tools/robosuite":
    uv pip install --quiet --python .venv/bin/python --no-deps --target "{{ folder }}" robosuite==1.5.1 termcolor
    PYTHONPATH="{{ folder }}" {{ sweep }} tests/node/families/piper/test_robot.py

# Test the pages in Firefox, through a Playwright that can drive Debian's firefox-esr
check-firefox firefox="/usr/bin/firefox-esr" folder=".tools/playwright":
    uv pip install --quiet --python .venv/bin/python --target "{{ folder }}" playwright==1.60.0
    FIREFOX="{{ firefox }}" PYTHONPATH="{{ folder }}" pytest -m 'sweep or not sweep' tests/harness/report

# Evaluate real torch modules, with options from OmegaConf, both of which it installs into .tools
check-torch folder=".tools/torch-check":
    [ -d "{{ folder }}/torch" ] || uv pip install --quiet --python .venv/bin/python --target "{{ folder }}" torch omegaconf
    PYTHONPATH="{{ folder }}" {{ sweep }} tests/client/simwire/test_torch.py tests/client/test_aliases.py

# Check the training envs on every track, and under the real stable-baselines3; makes an environment with torch
check-sb3 environment=".tools/sb3":
    [ -x "{{ environment }}/bin/python" ] || uv venv "{{ environment }}"
    uv pip install --quiet --python "{{ environment }}/bin/python" --editable . stable-baselines3
    SB3_PYTHON="$(realpath "{{ environment }}")/bin/python" {{ sweep }} tests/client/simwire/test_training.py tests/client/gym

_published-envs environment:
    [ -x "{{ environment }}/bin/python" ] || uv venv "{{ environment }}"
    uv pip install --quiet --python "{{ environment }}/bin/python" --editable . gym-pusht gym-aloha gymnasium-robotics

# Compare --env with a plain loop on PushT, ALOHA and Fetch; makes an environment with them
check-envs environment=".tools/envs": (_published-envs environment)
    "{{ environment }}/bin/python" -m tests.check_envs

# Time PushT against Gymnasium's AsyncVectorEnv; uses the same environment
bench-env environment=".tools/envs": (_published-envs environment)
    "{{ environment }}/bin/python" -m benchmarks.own_env

# Draw the manual's pictures of the tasks and the conditions
pictures:
    python -m benchmarks.pictures

# Watch memory, files and latency over 100,000 controls
soak *arguments:
    python -m benchmarks.soak {{ arguments }}

# Install from a wheel and from git, in clean environments
install-check:
    {{ sweep }} tests/test_install.py

# Train a small network on the expert's episodes, and evaluate it as it learns; makes an environment with torch
learn environment=".tools/torch":
    [ -x "{{ environment }}/bin/python" ] || uv venv "{{ environment }}"
    uv pip install --quiet --python "{{ environment }}/bin/python" --editable . torch
    "{{ environment }}/bin/python" examples/learn.py

# Train a small image policy on LIBERO's native frames, and play it under both renderers; uses the same environment
bench-renderers environment=".tools/torch":
    [ -x "{{ environment }}/bin/python" ] || uv venv "{{ environment }}"
    uv pip install --quiet --python "{{ environment }}/bin/python" --editable . torch
    "{{ environment }}/bin/python" -m benchmarks.renderers

# Load and merge an export with the real lerobot; makes an environment of several GB
check-export environment=".tools/lerobot":
    #!/bin/sh
    set -eu
    python="$(realpath -m "{{ environment }}")/bin/python" scratch="$(mktemp -d)"
    trap 'rm -r "$scratch"' EXIT
    [ -x "$python" ] || uv venv --python 3.12 "{{ environment }}"
    # LeRobot's Meta-World cannot build an env on the newest MuJoCo.
    uv pip install --quiet --python "$python" --reinstall-package simwire 'lerobot[dataset,metaworld]==0.7.1' mujoco==3.3.0 .
    simwire eval --track lerobot --seed 2000 --policy expert --tasks reach-v3,push-v3 --episodes 2 --renderer raster --output-dir "$scratch/run"
    simwire export "$scratch/run" --format lerobot --privileged --output-dir "$scratch/dataset"
    simwire export "$scratch/run" --format lerobot --image-key observation.images.image --output-dir "$scratch/for-merging"
    MUJOCO_GL="${MUJOCO_GL:-egl}" "$python" tests/check_lerobot_export.py "$scratch/run" "$scratch/dataset" "$scratch/for-merging"

# Play small checkpoints with the real lerobot, on Meta-World, LIBERO and PushT; uses the same environment
check-lerobot environment=".tools/lerobot":
    [ -x "{{ environment }}/bin/python" ] || uv venv --python 3.12 "{{ environment }}"
    uv pip install --quiet --python "{{ environment }}/bin/python" --reinstall-package simwire 'lerobot[dataset,smolvla,peft,pusht,libero]==0.7.1' .
    LEROBOT_PYTHON="$(realpath "{{ environment }}")/bin/python" {{ sweep }} tests/client/lerobot

# Run every exhaustive test; one of them needs pdflatex
sweeps:
    {{ sweep }} -n 2

# Write pins/constraints.txt from what .venv has installed
constraints:
    uv pip freeze --exclude-editable --python .venv/bin/python > pins/constraints.txt
