. lib/kubelet.sh
. lib/version-locks.sh
# Each family prints its packages as "name version held|free whole|broken".
apt_packages() {
  packages=$(dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\n' | awk '
    $3 ~ /^.[HUFWt]|R/ { print $1, $2, ($3 ~ /^h/ ? "held" : "free"), "broken"; next }
    $1 ~ /^kube(adm|let|ctl)$/ && $3 ~ /^.i/ { print $1, $2, ($3 ~ /^h/ ? "held" : "free"), "whole" }')
  for update in /var/lib/dpkg/updates/[0-9]*; do [ ! -e "$update" ] || section interrupted; done
}
rpm_packages() {
  packages=$(rpm -q --qf '%{NAME} %{VERSION}\n' kubeadm kubelet kubectl kubernetes-cni cri-tools | awk -v held=" $(rpm_held | tr '\n' ' ')" '
    NF == 2 { count[$1]++; version[$1] = $2 }
    END { for (name in count) print name, version[name], (index(held, " " name " ") ? "held" : "free"), (count[name] > 1 ? "broken" : "whole") }')
  for transaction in /var/lib/yum/transaction-all*; do [ ! -e "$transaction" ] || section interrupted; done
}
binary_packages() { packages=; }
# The programs are slow to start, so they start together, and only where a package cannot speak for them.
package_sections() {
  "${family}_packages"
  section packages; echo "$packages"
  section versions
  echo "kubelet $(version_of kubelet "$kubelet")" &
  for name in kubeadm kubectl; do
    echo "$packages" | grep "^$name .* whole" || { path=$(path_of $name) && echo "$name $(version_of $name "$path")" & }
  done
}
