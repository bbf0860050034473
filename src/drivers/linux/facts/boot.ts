import type { BootFacts } from "../../../host/facts.js";
import { sh } from "../../../util/shell.js";
import type { Sections } from "../remote.js";

export const KERNELS = sh`section booted; sed -n 's/^btime //p' /proc/stat
  section kernels; stat -c '%Z %n' /boot/vmlinu[xz]-*`;

/** Needs `find_kubelet` and `find_runtime` to have run. */
export const BOOT = sh`boot_sections() {
  units=/etc/systemd/system
  section swap-on; sed 1d /proc/swaps
  if ! grep -shE '^[^#]*swapoff +(-[a-z]*a|--all)' $(unit_files) $units/*.wants/*.service /etc/crontab /etc/cron.d/* \
    /var/spool/cron/root /var/spool/cron/crontabs/root /etc/rc.local | grep -qv '^ *ExecStop' &&
    ! readlink $units/swap.target $units/*.swap | grep -qx /dev/null; then
    section fstab; grep swap /etc/fstab
    section swap-units
    ls $units/*.wants/*.swap $units/*.wants/dphys-swapfile.service $units/*.wants/zram*.service
    grep -l '^\[zram' "$(ls /etc/systemd/zram-generator.conf || echo /usr/lib/systemd/zram-generator.conf)"
  fi
  section disabled-units
  for name in kubelet $(echo "$runtime" | tr -d -); do
    case $(systemctl is-enabled "$name") in
      disabled | masked) systemctl show -p WantedBy,RequiredBy,BoundBy,TriggeredBy "$name" | grep -q '=.' || echo "$name" ;;
    esac
  done
}`;

export function swapInFstab(fstab: string): string[] {
  return fstab.split("\n").flatMap((line) => {
    const [device = "", , type, options = ""] = line.trim().split(/\s+/);
    const isUsed = type === "swap" && !device.startsWith("#") && !options.split(",").includes("noauto");
    return isUsed ? [`${device} in /etc/fstab`] : [];
  });
}

export function readBoot(found: Sections): BootFacts {
  return {
    swap: [...swapInFstab(found.raw("fstab")), ...found.lines("swap-units")],
    swapIsOn: found.text("swap-on") !== "",
    disabledUnits: found.lines("disabled-units"),
  };
}

/** Only the numbers count, since one release may be installed in several flavours. */
function compareKernels(a: string, b: string): number {
  const numbers = (release: string): string => release.match(/^\d+([.-]\d+\b)*/)?.[0] ?? "";
  return numbers(a).localeCompare(numbers(b), "en", { numeric: true });
}

/** Debian does not write `/run/reboot-required` for a kernel, and may replace one under its old name. */
export function needsReboot(found: Sections, running: string): boolean {
  const isSinceBoot = (time: string): boolean => Number(time) > Number(found.text("booted"));
  const hasNewKernel = found.lines("kernels").some((line) => {
    const [, changed = "", release = ""] = line.match(/^(\d+) .*\/vmlinu[xz]-(.*)$/) ?? [];
    return release === running ? isSinceBoot(changed) : compareKernels(release, running) > 0;
  });
  return found.has("reboot-required") || hasNewKernel || found.lines("core-installed").some(isSinceBoot);
}
