import type { Operation } from "fast-json-patch";
import type { Change } from "./changes.js";

/** By name, what each flag comes to. The words before the first flag are under `PROGRAM`. */
export type Flags = Record<string, string[]>;
export const PROGRAM = "";

const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/).map((word) => `--${word}`));

/** Given twice, these add up. The order of their items means nothing. */
const SETS = words("enable-admission-plugins disable-admission-plugins feature-gates runtime-config controllers");
/** Given twice, these add up, in order. */
const LISTS = words(`authorization-mode etcd-servers etcd-servers-overrides kubelet-preferred-address-types
  api-audiences tls-cipher-suites oidc-signing-algs cors-allowed-origins watch-cache-sizes disabled-metrics
  requestheader-allowed-names requestheader-extra-headers-prefix requestheader-group-headers
  requestheader-username-headers requestheader-uid-headers strict-transport-security-directives`);
/** These add up too, but take one item each time. */
const REPEATED = words("service-account-issuer service-account-key-file tls-sni-cert-key oidc-required-claim");
/** One value, in spite of its commas. */
const PAIRS = words("service-cluster-ip-range cluster-cidr");

interface Occurrence {
  name: string;
  value: string;
  /** Where its words are in the command: two of them for `--name value`. */
  positions: number[];
}

function occurrences(command: readonly string[]): Occurrence[] {
  const found: Occurrence[] = [];
  command.forEach((word, at) => {
    const [, name, value] = word.match(/^--?([^=]+)(?:=(.*))?$/s) ?? [];
    const last = found.at(-1);
    if (name) found.push({ name: `--${name}`, value: value ?? "true", positions: [at] });
    else if (last && command[at - 1]?.match(/^-[^=]+$/)) Object.assign(last, { value: word, positions: [at - 1, at] });
    else found.push({ name: PROGRAM, value: word, positions: [at] });
  });
  return found;
}

/** The command with that flag as `source` has it: in its old place, or else at the end. */
export function withFlagOf(command: readonly string[], name: string, source: readonly string[]): string[] {
  const positionsIn = (words: readonly string[]): number[] =>
    occurrences(words).flatMap((found) => (found.name === name ? found.positions : []));
  const old = positionsIn(command);
  const wanted = source.filter((_, at) => positionsIn(source).includes(at));
  return command.filter((_, at) => !old.includes(at)).toSpliced(old[0] ?? command.length, 0, ...wanted);
}

/** How one component reads its command. */
export class FlagRules {
  private readonly setByKubeadm: ReadonlySet<string>;

  constructor(
    private readonly component: string,
    kubeadmCommand: readonly string[],
  ) {
    this.setByKubeadm = new Set(occurrences(kubeadmCommand).map(({ name }) => name));
  }

  read(command: readonly string[]): Flags {
    const flags: Flags = {};
    for (const { name, value } of occurrences(command)) {
      const earlier = this.lastWins(name) ? [] : (flags[name] ?? []);
      const items = [...earlier, ...(this.hasCommas(name) ? value.split(",") : [value])];
      flags[name] = this.hasCommas(name) && SETS.has(name) ? [...new Set(items)].sort() : items;
    }
    return flags;
  }

  words(name: string, items: readonly string[]): string[] {
    if (name === PROGRAM) return [...items];
    return (this.hasCommas(name) && items.length > 0 ? [items.join(",")] : items).map((item) => `${name}=${item}`);
  }

  /**
   * What to add at the end of the command to make this change, which then holds however kubeadm orders its flags.
   * Undefined when kubeadm's own word has to go.
   */
  appendix(change: Change): string[] | undefined {
    const name = change.path.at(-1) ?? PROGRAM;
    const [from, to] = [change.from as string[] | undefined, change.to as string[] | undefined];
    if (!to || name === PROGRAM) return undefined;
    if (!from) return this.words(name, to);
    if (this.lastWins(name)) {
      const mayAddUp = this.component !== "etcd" && !PAIRS.has(name) && `${from}${to}`.includes(",");
      return mayAddUp ? undefined : this.words(name, to);
    }
    const isSet = SETS.has(name);
    if (!from.every((item, at) => (isSet ? to.includes(item) : to[at] === item))) return undefined;
    return this.words(name, isSet ? to.filter((item) => !from.includes(item)) : to.slice(from.length));
  }

  /** A word can only be removed by position, so each removal first tests that it is the one meant. */
  operations(changes: readonly Change[], command: readonly string[], pointer: string): Operation[] {
    const removed = new Set(changes.filter((change) => !this.appendix(change)).map(({ path }) => path.at(-1)));
    const positions = occurrences(command).flatMap(({ name, positions }) => (removed.has(name) ? positions : []));
    const added = changes.flatMap(
      (change) => this.appendix(change) ?? this.words(change.path.at(-1) ?? PROGRAM, (change.to ?? []) as string[]),
    );
    return [
      ...positions.reverse().flatMap((at): Operation[] => [
        { op: "test", path: `${pointer}/${at}`, value: command[at] },
        { op: "remove", path: `${pointer}/${at}` },
      ]),
      ...added.map((value): Operation => ({ op: "add", path: `${pointer}/-`, value })),
    ];
  }

  private hasCommas(name: string): boolean {
    return this.component !== "etcd" && (SETS.has(name) || LISTS.has(name));
  }

  /** Every occurrence of a flag that kubeadm does not set is kept, so it need not be known how they combine. */
  private lastWins(name: string): boolean {
    return name !== PROGRAM && this.setByKubeadm.has(name) && !this.hasCommas(name) && !REPEATED.has(name);
  }
}

/** Whether the kubeadm of all these minors is known to put a component's flags in the same positions. */
export function keepsPositions(component: string, minors: readonly number[]): boolean {
  const [first, last] = [Math.min(...minors), Math.max(...minors)];
  return first === last || (first >= 30 && last <= (component === "etcd" ? 33 : 34));
}
