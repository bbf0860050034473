import { quote } from "../../util/shell.js";
import type { Markers } from "./framing.js";

const EXTEND_PATH = 'PATH="${PATH:+$PATH:}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"';

// Command lines pass through the login shell, which may be csh or fish. Single quotes mean the same in all of
// them as long as they hold no quote, backslash, `!` or newline, so anything else travels on standard input.

/** Announces itself, then runs one line of input. `read` takes no byte past it, and fails on a line cut short. */
function lineReader(markers: Markers): string {
  return `${markers.echo("begin")} >&2; ${markers.echo("begin")}; export LC_ALL=C; IFS= read -r line && eval "$line"`;
}

export function rootCommand(markers: Markers, hasPassword: boolean, maySudo = true): string[] {
  const asking = hasPassword ? `-S -p ${markers.password}` : "-n";
  const becomeRoot = [
    `export LC_ALL=C ${EXTEND_PATH}`,
    '[ "$(id -u)" = 0 ] && exec /bin/sh -c "$1"',
    ...(maySudo ? [`command -v sudo >/dev/null && exec sudo -H ${asking} -- /bin/sh -c "$1"`] : []),
    `${markers.echo("nosudo")} >&2`,
  ];
  return ["/bin/sh", "-c", becomeRoot.join("; "), "sh", lineReader(markers)];
}

export function userCommand(markers: Markers): string[] {
  return ["/bin/sh", "-c", lineReader(markers)];
}

/** One line that runs a script of any number of them. */
export function scriptLine(script: string): string {
  const escaped = script.replace(/\\|(?![\0\x80-\x9f])\p{Cc}/gu, (character) =>
    character === "\n" ? "\\n" : `\\0${character.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return `unset line; export ${EXTEND_PATH}; cd /; (eval "$(printf %b ${quote(escaped)})")`;
}

/** The exit code travels with the output, so it is never confused with that of ssh, docker or sudo. */
export function framedScriptLine(script: string, markers: Markers): string {
  return `${scriptLine(script)}; ${markers.echo("end")}$?; ${markers.echo("end")} >&2\n`;
}
