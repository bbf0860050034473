path=$1
while [ ! -e "$path/" ]; do path=${path%/*}; done
stat -f -c '%a %S' -- "$path/"
