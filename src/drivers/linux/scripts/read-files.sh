. lib/basics.sh
for path; do file_section file "$path"; done
