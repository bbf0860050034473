#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a tarball and from a git URL, and upgrades a new lab with each.
# shellcheck source=trial.sh
source "$(dirname "$0")/trial.sh"
url=git+file://$PWD#$(git rev-parse HEAD)
shipped=$(git ls-tree -r --name-only HEAD src playbooks inventories examples docs | grep -v '^src/.*\.ts$' | sed s,^src/,dist/,)
cd "$work"

npm install --silent --global --prefix tarball "$(npm pack --silent "$url")"
npm install --silent --prefix git "$url"
for package in tarball/lib/node_modules/kuberoll git/node_modules/kuberoll; do
  for file in $shipped; do [[ -f $package/$file ]] || fail "$package lacks $file"; done
done

# upgrade PROGRAM VERSION
upgrade() {
  $lab probe --no-drops "$1" upgrade -i "$($lab inventory)" --to "$2" --yes --output-dir "$work"
  $lab verify "$2"
}

$lab up --version 1.32.2
upgrade "$work/tarball/bin/kuberoll" 1.32.3
upgrade "$work/git/node_modules/.bin/kuberoll" 1.33.4
echo ok
