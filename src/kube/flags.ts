import { type Doc, documentIn, mapsAt } from "./yaml.js";

/** The value of `--name=value` or `--name value`. The last one wins, as it does for Kubernetes' programs. */
export function flagValue(args: readonly string[], name: string): string | undefined {
  const at = args.findLastIndex((arg) => arg === `--${name}` || arg.startsWith(`--${name}=`));
  const arg = args[at];
  return arg === `--${name}` ? args[at + 1] : arg?.slice(name.length + 3);
}

export function commandLineOf(container: Doc | undefined): string[] {
  return [container?.command ?? [], container?.args ?? []].flat().map(String);
}

/** The command line of a manifest's first container; empty if the manifest cannot be read. */
export function commandOf(manifest: string): string[] {
  return commandLineOf(mapsAt(documentIn(manifest), "spec", "containers")[0]);
}

/** Where a server is reached from its own host. */
export interface Listener {
  address: string;
  port: number;
}

function listener(bound = "0.0.0.0", port: string): Listener {
  return { address: bound === "0.0.0.0" || bound === "::" ? "127.0.0.1" : bound, port: Number(port) };
}

/** The advertised address may be a floating one, which would lead to another host's server. */
export function apiListenerOf(command: readonly string[]): Listener {
  return listener(flagValue(command, "bind-address"), flagValue(command, "secure-port") ?? "6443");
}

export function etcdListenerOf(command: readonly string[]): Listener {
  const [, address, port = "2379"] =
    flagValue(command, "listen-client-urls")?.match(/https:\/\/\[?([^\],]+)\]?:(\d+)/) ?? [];
  return listener(address, port);
}
