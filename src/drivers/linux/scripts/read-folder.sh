. lib/basics.sh
for path in "$1"/.* "$1"/*; do file_section file "$path"; done
