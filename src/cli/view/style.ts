import type { Writable } from "node:stream";

/** Standard output or error, or anything else that can be written to. */
export type OutputStream = Writable & { isTTY?: boolean; columns?: number; rows?: number };

export interface Style {
  color: boolean;
  /** The column that prose is wrapped at. */
  width: number;
  /** Whether lines can be redrawn in place. */
  animated?: boolean;
}

const NARROWEST = 40;
const WIDEST = 110;
const WITHOUT_TERMINAL = 100;

export const PLAIN_STYLE: Style = { color: false, width: WITHOUT_TERMINAL };

export function styleFor(
  stream: Pick<OutputStream, "isTTY" | "columns">,
  env: Readonly<Record<string, string | undefined>>,
): Style {
  const animated = stream.isTTY === true && env.TERM !== "dumb";
  const columns = (stream.isTTY && stream.columns) || Number(env.COLUMNS) || (stream.isTTY ? 80 : WITHOUT_TERMINAL);
  const color = env.FORCE_COLOR ? !["0", "false"].includes(env.FORCE_COLOR) : animated && !env.NO_COLOR;
  return { color, width: Math.min(WIDEST, Math.max(NARROWEST, Math.floor(columns))), animated };
}
