# Runs ansible-playbook with the arguments that follow the folder. However kuberoll ends, its end of standard input closes:
# Ansible then stops too, so that a resumed run starts no second one beside it, and the folder's secrets go.
folder=$1
shift
trap 'rm -rf "$folder"' EXIT
trap 'exit 143' TERM
exec 3<&0
(read -r _ <&3; kill 0) >/dev/null 2>&1 &
ansible-playbook "$@" </dev/null 3<&-
