import type { AdminHost } from "../../host/backend.js";
import { printable } from "../../util/text.js";

const LONGEST_NAME = 100;

/** What it is called, the variable that shows it is there, and the one that names the person. CI may itself use sudo. */
const SOURCES = [
  ["GitHub Actions", "GITHUB_ACTIONS", "GITHUB_TRIGGERING_ACTOR"],
  ["GitHub Actions", "GITHUB_ACTIONS", "GITHUB_ACTOR"],
  ["GitLab CI", "GITLAB_CI", "GITLAB_USER_LOGIN"],
  ["Jenkins", "JENKINS_URL", "BUILD_USER_ID"],
  ["sudo", "SUDO_USER", "SUDO_USER"],
  ["doas", "DOAS_USER", "DOAS_USER"],
] as const;

/** The environment's word is no proof, so it is always recorded beside the account, with its source. */
export function actingFor(account: string, env: NodeJS.ProcessEnv): AdminHost["actingFor"] {
  for (const [via, sign, variable] of SOURCES) {
    const name = env[sign] && env[variable]?.replace(/\s+/g, " ").trim();
    if (name && name !== account) return { name: printable(name.slice(0, LONGEST_NAME)), via };
  }
  return undefined;
}
