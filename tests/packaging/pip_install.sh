#!/usr/bin/env bash
# Install with plain pip in a new environment, then train, evaluate and chat from an empty folder.
# Usage: pip_install.sh PYTHON wheel|git
set -euo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m venv "$scratch/env"
export PATH="$scratch/env/bin:$PATH" PARLAI_DATAPATH="$scratch/data"
target="git+file://$source"
if [ "$2" = wheel ]; then
    pip wheel --quiet --no-deps --wheel-dir "$scratch" "$target"
    target=$(echo "$scratch"/parlai_kg-*.whl)
fi
# torch is gigabytes, which uv links from its cache.
"$source/.venv/bin/uv" pip install --quiet --no-config --python "$scratch/env/bin/python" torch
pip install --quiet --no-compile "$target"
pip install --quiet --no-compile --no-deps parlai==1.7.2

mkdir "$scratch/empty" && cd "$scratch/empty"
parlai-kg demo --folder trained </dev/null | tee demo.log
grep -q 'sea-otters.md' demo.log
mv trained moved
parlai eval_model -mf moved/model -t kg_demo:unseen -dt test -bs 16 --report-filename report.json --loglevel error
python -c 'import json; assert json.load(open("report.json"))["report"]["f1"] > 0.5'
echo "The $2 install works."
