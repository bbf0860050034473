section() { printf '\000%s\000%s\000' "$1" "${2-}"; }
file_section() {
  [ -f "$2" ] || return 0
  section "$1" "$2"
  stat -L -c %a -- "$2" && tr -d '\000' <"$2"
}
folder=/etc/folder
for path in "$folder"/.* "$folder"/*; do file_section file "$path"; done
