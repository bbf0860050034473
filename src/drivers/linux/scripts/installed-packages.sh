exec 2>/dev/null
. lib/packages.sh
if find_kubelet; then find_owner; package_sections; wait; fi
