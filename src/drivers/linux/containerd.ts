import type { ContainerdInstall, ContainerdQuery, ContainerdReply, ContainerdSettings } from "../../host/containerd.js";
import { MINUTE } from "../../util/duration.js";
import { lastLines } from "../../util/text.js";
import { plainVersion } from "../../util/version.js";
import { ask, checked, failure, type Remote, type Sections, script, withoutCredentials } from "./remote.js";

function settingsIn(found: Sections, name: string): ContainerdSettings {
  return { effective: found.raw(name), defaults: found.raw(`${name}-defaults`) };
}

export async function findContainerd(
  remote: Remote,
  { version: wanted, mirror }: ContainerdQuery,
): Promise<ContainerdInstall> {
  const what = "look at its containerd";
  const text = script("find-containerd", wanted ? checked("release", wanted) : "", mirror);
  const found = await ask(remote, what, text, { timeoutMs: 10 * MINUTE });
  const version = plainVersion(found.text("version"));
  if (!version) throw failure(remote, what, "`containerd --version` gives no version");
  const offers = found
    .lines("offers")
    .flatMap((offer) => (/alpha|beta|rc/.test(offer) ? [] : (plainVersion(offer) ?? [])));
  return {
    kind: found.text("owner") as ContainerdInstall["kind"],
    packages: found.text("packages").split(" ").filter(Boolean),
    version,
    runningVersion: plainVersion(found.text("running")),
    offers: [...new Set(offers)],
    problem: found.has("problem") ? lastLines(withoutCredentials(found.text("problem")), 2).join(" ") : undefined,
    configFile: found.text("config"),
    settings: found.has("installed") ? settingsIn(found, "installed") : undefined,
    killMode: found.text("kill-mode"),
    schema1Images: found.lines("schema-1"),
  };
}

export async function askContainerd(remote: Remote, version: string): Promise<ContainerdReply> {
  const text = script("ask-containerd", checked("version", version));
  const found = await ask(remote, `show its configuration to containerd ${version}`, text);
  const installed = settingsIn(found, "installed");
  return found.has("refusal")
    ? { installed, refusal: withoutCredentials(found.text("refusal")) }
    : { installed, staged: settingsIn(found, "staged") };
}
