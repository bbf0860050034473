printf %s 'export NAME='\''it'\''\'\'''\''s'\''
echo '\''hello'\''
' >"$1/command" || exit
cd -- /srv || exit
# use_environment REGEX: exports the variables of those names. PATH stays as the login and sudo left it.
use_environment() {
  while IFS='=' read -r variable_name variable_value; do
    variable_value=${variable_value#[\"\']}
    case $variable_name in '' | PATH) ;; *) export "$variable_name=${variable_value%[\"\']}" ;; esac
  done <<VARIABLES
$(sed -n -E "s/^[[:blank:]]*(export +)?(($1)=.*)/\2/p" /etc/environment 2>/dev/null)
VARIABLES
}
export USER=root LOGNAME=root
use_environment '[A-Za-z_][A-Za-z0-9_]*'
now_ms() { date '+%s %N' | awk '{ printf "%s%03d\n", $1, $2 / 1000000 }'; }
began=$(now_ms)
timeout -k 5 1.5 /bin/sh "$1/command"
code=$?
# One that had to be killed has timed out just the same.
if [ $code = 137 ] && [ $(($(now_ms) - began)) -ge 1500 ]; then code=124; fi
exit $code
