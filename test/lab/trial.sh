# shellcheck shell=bash
# What the scripts that try something on a new lab begin with. KEEP=1 leaves the lab up afterwards.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
lab=$PWD/test/lab/lab
work=$(mktemp -d)
trap '[[ ${KEEP-} ]] || $lab down; rm -rf "$work"' EXIT

fail() { echo "FAIL: $*"; exit 1; }
says() { [[ $(tr -s ' \n' ' ' <"$work/output") == *"$1"* ]] || fail "no \"$1\""; }

npm run -s build
