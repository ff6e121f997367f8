#!/bin/bash
# wheel_test.sh WHEEL: installs the wheel in a fresh virtual environment outside the checkout, and tests it there.
#
# The environment borrows pandas and pyarrow from the Python that GPMU_PYTHON names, so nothing is downloaded.
set -euo pipefail

wheel=$(realpath "$1")
tests=$(realpath "$(dirname "$0")/../python/tests/test_wheel.py")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

packages_of() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

"$GPMU_PYTHON" -m venv environment
environment/bin/pip install --quiet --no-index "$wheel"
packages_of "$GPMU_PYTHON" >"$(packages_of environment/bin/python)/borrowed.pth"
env -u GPMU -u PYTHONPATH GPMU_CONFIG=/dev/null timeout 600 environment/bin/python -B "$tests" 2>log || {
    cat log
    exit 1
}
echo "The wheel: $(grep '^Ran ' log)"
