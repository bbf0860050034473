# A stream's length is known only at its end, so a second call brings it, and the file is then kept.
folder=$1 name=$2 length=${3-}
set -e
. lib/basics.sh
if [ -z "$length" ]; then
  make_state
  mkdir -p "$folder"
  cat >"$folder/.$name"
else
  check_length "$folder/.$name" "$length"
  put_in_place "$folder/.$name" "$folder/$name"
fi
