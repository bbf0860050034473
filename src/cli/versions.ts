import { loadPlaybook } from "../app/load-playbook.js";
import { withTarget } from "../app/target.js";
import { listVersions } from "../app/versions.js";
import type { Site } from "../host/backend.js";
import { goesForward } from "../plan/playbook/traits.js";
import { NoTargetError, type PlanRequest } from "../plan/request.js";
import { ExitCode } from "../util/errors.js";
import { attempt } from "../util/reading.js";
import { withSite } from "./access.js";
import { flagsText } from "./command-text.js";
import type { AccessOptions } from "./options.js";
import { printResult, type Terminal } from "./terminal.js";
import { choiceLines, formatVersions } from "./view/versions.js";

export function versionsCommand(terminal: Terminal, options: AccessOptions): Promise<number> {
  const playbook = loadPlaybook("upgrade");
  const planCommand = (to: string): string => `kuberoll plan ${flagsText({ ...options, to })}`;
  return withSite(terminal, { ...options, playbookDir: playbook.directory }, async (site) => {
    const versions = await listVersions(site, { playbook, limit: options.limit });
    printResult(terminal, options, versions, (_, style) =>
      formatVersions(versions, planCommand, style, options.verbose),
    );
    return ExitCode.done;
  });
}

/** With neither `--to` nor `kube_version`, the error lists the choices. It is the same error if they cannot be had. */
export async function requireTarget(site: Site, asked: PlanRequest): Promise<PlanRequest> {
  const request = withTarget(asked, site.inventory);
  if (request.to !== undefined || !goesForward(request.playbook)) return request;
  const { value, error } = await attempt(() => listVersions(site, request));
  if (!value) throw new NoTargetError([`The choices could not be listed: ${error}`]);
  throw new NoTargetError(choiceLines(value), value.run?.path.at(-1) ?? value.suggested);
}
