# Shows the host's configuration to the installed containerd and the staged one. Neither starts.
. lib/containerd.sh
use_containerd_stage "$1"
find_containerd
settings_sections installed "$program" || die "the installed containerd cannot read $config: see \`containerd config dump\` on the host"
settings_sections staged "$stage/new/containerd" || { section refusal; printf '%s\n' "$complaint" | tail -n 1; }
