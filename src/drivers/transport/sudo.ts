import { LinkError } from "../../util/errors.js";
import { lastLines } from "./channel.js";
import type { Markers } from "./framing.js";

export class WrongSudoPassword extends LinkError {
  constructor(host: string) {
    super("sudo", `${host}: sudo refused the password`, {
      fix: "Give the right one with -K, or in ansible_become_password.",
    });
  }
}

export function onlySudo(host: string, setting: string): LinkError {
  return new LinkError("sudo", `${host}: the login is not root, and kuberoll can only become root, with sudo`, {
    details: [`${setting}.`],
    fix: "Log in as root (ansible_user=root), or pass -e ansible_become_method=sudo -e ansible_become_user=root.",
  });
}

/** Why sudo did not start the script, or undefined if what was printed is not sudo's. */
export function explainSudo(host: string, stderr: string, markers: Markers): LinkError | undefined {
  if (stderr.includes(markers.noSudo)) {
    return new LinkError("sudo", `${host}: the login is not root, and sudo is not installed`, {
      fix: "Log in as root (ansible_user=root), or install sudo.",
    });
  }
  const details = lastLines(stderr.replaceAll(markers.password, ""));
  if (/must have a tty/.test(stderr)) {
    return new LinkError("sudo", `${host}: sudo insists on a terminal (requiretty)`, {
      fix: "Add `Defaults:USER !requiretty` to its sudoers for the login user, or log in as root.",
    });
  }
  if (/sudo.*(password|authentication) is required/.test(stderr)) {
    return new LinkError("sudo", `${host}: sudo needs a password`, {
      fix: "Run again with -K, or set ansible_become_password.",
    });
  }
  if (stderr.includes(markers.password) || /^sudo(-rs)?:|sudoers|not allowed to|may not run sudo/m.test(stderr)) {
    return new LinkError("sudo", `${host}: sudo refused to run a shell as root`, {
      details,
      fix: "Let the login user run any command in its sudoers, or log in as root (ansible_user=root).",
    });
  }
  return undefined;
}
