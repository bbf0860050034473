state=/var/lib/kuberoll
has() { command -v "$1" >/dev/null 2>&1; }
die() { printf '%s\n' "$*" >&2; exit 1; }
make_state() { [ -d "$state" ] || mkdir -p -m 700 "$state"; }
# put_in_place TEMPORARY FILE
put_in_place() { sync "$1" && mv -fT "$1" "$2" && sync "${2%/*}/"; }
section() { printf '\000%s\000%s\000' "$1" "${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT PIPE TERM
# use_environment REGEX: exports the variables of those names. PATH stays as the login and sudo left it.
use_environment() {
  while IFS='=' read -r variable_name variable_value; do
    variable_value=${variable_value#[\"\']}
    case $variable_name in '' | PATH) ;; *) export "$variable_name=${variable_value%[\"\']}" ;; esac
  done <<VARIABLES
$(sed -n -E "s/^[[:blank:]]*(export +)?(($1)=.*)/\2/p" /etc/environment 2>/dev/null)
VARIABLES
}
use_proxy() { use_environment '(https?|no|all)_proxy|(HTTPS?|NO|ALL)_PROXY'; }
use_proxy
export no_proxy="localhost,127.0.0.1,::1,${no_proxy:-${NO_PROXY-}}"
cd "$scratch" || exit
printf '%s\n' 'url = "https://a.example"
request = "GET"
max-time = "3"
data-binary = "@body"
header = "Content-Type:"' >options
printf %s '{}' >body
: >reply
if status=$(curl -q -gsS --proto =http,https -K options -o reply -w '%{http_code} %{redirect_url}' 2>problem); then
  section status; echo "$status"
  section body; tr -d '\000' <reply
else
  section body; cat problem
fi
