#!/usr/bin/env bash
# Make .venv, with scan2nav and its development tools in it.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

# Open3D's wheel links these libraries.
tools/apt.sh libusb-1.0-0 libgomp1 libgl1 libegl1 libx11-6 libidn2-0 libudev1
"$python" -c 'import ensurepip' 2>/dev/null || tools/apt.sh python3-venv
"$python" -m venv .venv
.venv/bin/pip install -c tools/constraints.txt -e '.[dev]'
