state=/var/lib/kuberoll manifests=/etc/kubernetes/manifests
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || (umask 077; mkdir -p "$state"); }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
# check_length FILE BYTES: a dropped link looks like the end of the input, so only the length shows that all of it came.
check_length() { [ "$(wc -c <"$1")" -eq "$2" ] || die "the transfer was cut short"; }
remove_at_exit() { temporary=$1; trap 'rm -rf "$temporary"' EXIT; trap 'exit 1' HUP INT PIPE TERM; }
make_scratch() { scratch=$(mktemp -d) || exit; remove_at_exit "$scratch"; }
# The date of uutils before 0.9, as in Ubuntu 26.04, ignores the width in %3N and may drop leading zeros.
now_ms() { date '+%s %N' | awk '{ printf "%s%03d\n", $1, $2 / 1000000 }'; }
# One script answers many questions. NUL bytes divide the answers, so no file's text can pose as one.
section() { printf '\000%s\000%s\000' "$1" "${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}
# use_environment REGEX: exports those of the host's variables but PATH. Neither sudo nor systemd is sure to.
use_environment() {
  while IFS='=' read -r variable_name variable_value; do
    variable_value=${variable_value#[\"\']}
    case $variable_name in '' | PATH) ;; *) export "$variable_name=${variable_value%[\"\']}" ;; esac
  done <<VARIABLES
$(sed -n -E "s/^[[:blank:]]*(export +)?(($1)=.*)/\2/p" /etc/environment 2>/dev/null)
VARIABLES
}
use_proxy() { use_environment '(https?|no|all)_proxy|(HTTPS?|NO|ALL)_PROXY'; }
