import type { BootFacts } from "../../../host/facts.js";
import type { Sections } from "../remote.js";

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
