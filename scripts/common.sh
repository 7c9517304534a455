# shellcheck shell=bash disable=SC2034
# What every script needs: strict mode, the project's folders, and a way to build the module.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")
release_module=$target/release/libbitmill.so
# The commits of the releases, oldest first, from which the tests upgrade.
releases=(7ae979f c7116c0)
# Naming the same packages every time keeps their features alike, so nothing is compiled twice.
tested=(--package bitmill --package bitmill-core)
# Servers, clients and linters that the system's packages do not have.
export BITMILL_TOOLS=${BITMILL_TOOLS:-$HOME/.cache/bitmill}

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Prints the comment that opens the calling script, and exits: with 0 if help was asked for.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
    [[ $1 == -h || $1 == --help ]] || fail "unknown argument '$1'"
    exit 0
}

has() {
    command -v "$1" >/dev/null
}

# A shallow clone, or a copy with no history, does not.
has_releases() {
    git -C "$root" cat-file -e "${releases[0]}^{commit}" 2>/dev/null
}

# Where scripts/setup puts the module of a release.
library_of() {
    echo "$BITMILL_TOOLS/previous-$1/libbitmill.so"
}

build_release() {
    (cd "$root" && cargo build --release --locked)
}

# The debug module, and the tests.
build_tests() {
    (cd "$root" && cargo build --locked "${tested[@]}" --lib --tests)
}

# Starts a command, whose output wait_for_background shows.
background=()
in_background() {
    local log
    log=$(mktemp)
    "$@" >"$log" 2>&1 &
    background+=("$!:$log")
}

# Fails if any of those commands did.
wait_for_background() {
    local job status=0
    for job in "${background[@]}"; do
        wait "${job%%:*}" || status=1
        cat "${job#*:}" && rm "${job#*:}"
    done
    background=()
    return $status
}
