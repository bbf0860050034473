import { documentIn, mapsAt } from "./yaml.js";

/** The value of `--name=value` or `--name value`. The last one wins, as it does for Kubernetes' programs. */
export function flagValue(args: readonly string[], name: string): string | undefined {
  const at = args.findLastIndex((arg) => arg === `--${name}` || arg.startsWith(`--${name}=`));
  const arg = args[at];
  return arg === `--${name}` ? args[at + 1] : arg?.slice(name.length + 3);
}

/** The command line of a manifest's first container; empty if the manifest cannot be read. */
export function commandOf(manifest: string): string[] {
  const [container] = mapsAt(documentIn(manifest), "spec", "containers");
  return [container?.command ?? [], container?.args ?? []].flat().map(String);
}

/** Where an API server with this command line is reached from its own host. */
export function apiListenerOf(command: readonly string[]): { address: string; port: number } {
  // The advertised address may be a floating one, which would lead to another host's server.
  const bound = flagValue(command, "bind-address") ?? "0.0.0.0";
  return {
    address: bound === "0.0.0.0" || bound === "::" ? "127.0.0.1" : bound,
    port: Number(flagValue(command, "secure-port") ?? 6443),
  };
}
