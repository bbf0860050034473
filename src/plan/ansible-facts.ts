import { TemplateError } from "../ansible/jinja/errors.js";
import { LazyMap } from "../ansible/jinja/values.js";
import type { HostFacts } from "../host/facts.js";
import type { Survey } from "../survey/types.js";
import { DAY, MINUTE, SECOND } from "../util/duration.js";
import { memoize } from "../util/memoize.js";

const PREFIX = "ansible_";
const MACHINES: Record<string, string> = { amd64: "x86_64", arm64: "aarch64", arm: "armv7l" };
/** By `ID` in os-release. Ansible capitalises any other. */
const DISTRIBUTIONS: Record<string, string> = {
  almalinux: "AlmaLinux",
  amzn: "Amazon",
  centos: "CentOS",
  ol: "OracleLinux",
  openeuler: "openEuler",
  "opensuse-leap": "openSUSE Leap",
  raspbian: "Debian",
  rhel: "RedHat",
  sles: "SLES",
  arch: "Archlinux",
};
const FAMILIES: [string, RegExp][] = [
  ["Debian", /\b(debian|ubuntu)\b/],
  ["RedHat", /\b(rhel|fedora|centos|amzn|openeuler)\b/],
  ["Suse", /suse|sles/],
];
/** The facts that Ansible always has on Linux. `is defined` or `default` must not quietly pass over one that we lack. */
const ANSIBLE_FACTS = new RegExp(
  `^(${[
    "all_ipv[46]_addresses|apparmor|architecture|bios_.*|board_.*|chassis_.*|(proc_)?cmdline|date_time|default_ipv[46]",
    "device(s|_links)|distribution(_.*)?|dns|domain|(effective|real)_(user|group)_id|env|fips|form_factor|fqdn",
    "hostname|interfaces|kernel(_version)?|lo|loadavg|local|lsb|lvm|machine(_id)?|mem(free|total|ory)_mb|mounts",
    "nodename|os_family|pkg_mgr|processor(_.*)?|product_.*|python(_version)?|selinux|service_mgr|swap(free|total)_mb",
    "system(_vendor)?|uptime_seconds|user_(dir|gecos|gid|id|shell|uid)|userspace_.*|virtualization_.*",
    "(eth|en[ops]|bond)\\d\\w*",
  ].join("|")})$`,
);

export function isFact(variable: string): boolean {
  return (
    variable.startsWith(PREFIX) && (variable === "ansible_facts" || ANSIBLE_FACTS.test(variable.slice(PREFIX.length)))
  );
}

function dateTime(time: number, offset: string): Record<string, string> {
  const minutes = Number(offset.slice(0, 3)) * 60 + Number(offset.charAt(0) + offset.slice(3));
  const local = new Date(time + minutes * MINUTE);
  const [year = "", month = "", day = "", hour = "", minute = "", second = "", ms] = local.toISOString().split(/\D/);
  const utc = new Date(time).toISOString();
  const epoch = String(Math.floor(time / SECOND));
  const basic = `${year}${month}${day}T${hour}${minute}${second}`;
  const dayOfYear = Math.floor((local.getTime() - Date.UTC(Number(year))) / DAY);
  return {
    ...{ year, month, day, hour, minute, second, epoch },
    epoch_int: epoch,
    date: `${year}-${month}-${day}`,
    time: `${hour}:${minute}:${second}`,
    weekday: local.toLocaleDateString("en-US", { weekday: "long", timeZone: "UTC" }),
    weekday_number: String(local.getUTCDay()),
    weeknumber: String(Math.floor((dayOfYear + 7 - ((local.getUTCDay() + 6) % 7)) / 7)).padStart(2, "0"),
    iso8601: utc.replace(/\.\d+/, ""),
    iso8601_micro: utc.replace("Z", "000Z"),
    iso8601_basic: `${basic}${ms}000`,
    iso8601_basic_short: basic,
    tz_offset: offset,
  };
}

function systemFacts({ hostname, os, kernel, architecture, defaultRoute, node }: HostFacts): Record<string, unknown> {
  const distribution = DISTRIBUTIONS[os.id] ?? os.id.charAt(0).toUpperCase() + os.id.slice(1);
  const family = FAMILIES.find(([, ids]) => ids.test(`${os.id} ${os.like}`))?.[0] ?? distribution;
  const machine = MACHINES[architecture] ?? architecture;
  const major = os.version?.split(".")[0];
  const usesYum = node?.install.kind === "yum" || major === "7" || major === "2";
  return {
    hostname: hostname.split(".")[0],
    nodename: hostname,
    system: "Linux",
    kernel,
    architecture: machine,
    machine,
    os_family: family,
    distribution,
    distribution_version: os.version,
    distribution_major_version: major,
    distribution_release: os.codename,
    pkg_mgr: { Debian: "apt", RedHat: usesYum ? "yum" : "dnf", Suse: "zypper" }[family],
    service_mgr: node && "systemd",
    default_ipv4: defaultRoute,
  };
}

function asVariables(facts: Record<string, unknown>): LazyMap {
  const names = Object.keys(facts).filter((name) => facts[name] !== undefined);
  function fact(name: string): unknown {
    if (names.includes(name)) return facts[name];
    if (!ANSIBLE_FACTS.test(name)) return undefined;
    throw new TemplateError(`kuberoll does not gather the fact ${PREFIX}${name} there`, {
      fix: `Register a command's output instead. The facts that it has: ${names.map((each) => PREFIX + each).join(", ")}.`,
    });
  }
  return new LazyMap(
    () => names.map((name) => PREFIX + name),
    (variable) => {
      if (variable === "ansible_facts") return new LazyMap(() => names, fact);
      return variable.startsWith(PREFIX) ? fact(variable.slice(PREFIX.length)) : undefined;
    },
  );
}

/** Ansible's common facts of each host that was reached. The time is the run's start, also when it is resumed. */
export function gatheredFacts(survey: Survey, adminHost: string): (hostName: string) => LazyMap | undefined {
  const time = survey.unfinished ? Date.parse(survey.unfinished.startedAt) : survey.takenAt;
  const reached = new Map(survey.contacts.map(({ host, facts }) => [host.name, facts]));
  const startIn = memoize((offset) => dateTime(time, offset));
  return (hostName) => {
    const facts = reached.get(hostName);
    if (facts) return asVariables({ ...systemFacts(facts), date_time: startIn(facts.utcOffset ?? "+0000") });
    const ownOffset = /[+-]\d{4}/.exec(new Date(time).toTimeString())?.[0] ?? "+0000";
    return hostName === adminHost ? asVariables({ date_time: startIn(ownOffset) }) : undefined;
  };
}
