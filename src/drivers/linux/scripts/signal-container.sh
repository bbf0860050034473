. lib/runtime.sh
signal_container TERM "$1"
