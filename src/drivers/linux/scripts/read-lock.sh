. lib/lock.sh
show_lock
