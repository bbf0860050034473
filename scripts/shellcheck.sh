#!/bin/sh
# Checks the scripts that hosts run, and the project's own.
set -e
cd "$(dirname "$0")/.."
hosts=src/drivers/linux/scripts
shellcheck -x $hosts/*.sh $hosts/jobs/*.sh src/drivers/transport/*.sh src/drivers/admin/*.sh scripts/*.sh inventories/examples/*/*.sh .ci/run
# A library shares its variables with the scripts that source it.
shellcheck -x --exclude=SC2034,SC2154 $hosts/lib/*.sh
cd test/lab
shellcheck -x --source-path=SCRIPTDIR lab ./*.sh ./*/*.sh images/* workstation/images/*/*.sh workstation/rootfs/usr/local/bin/*
