import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { InputError } from "../../util/errors.js";
import { requireDecoded } from "../../util/read-text.js";
import type { Named } from "../jinja/builtin.js";
import { TemplateError } from "../jinja/errors.js";
import { isTruthy } from "../jinja/values.js";
import { expandHome } from "./config.js";
import type { Renderer } from "./variables.js";

/** What templates may read from the admin host. Nothing here runs a program. */
export function lookUp(plugin: string, term: string, named: Named, renderer: Renderer): unknown {
  const { where, playbookDir, vault, secrets } = renderer;
  const { cwd, env } = where;
  if (plugin === "env") return (Object.hasOwn(env, term) ? env[term] : undefined) ?? named.get("default") ?? "";
  if (plugin === "expanduser") return expandHome(term, env);
  if (plugin === "realpath")
    return existsSync(resolve(cwd, term)) ? realpathSync(resolve(cwd, term)) : resolve(cwd, term);
  if (plugin !== "file" && plugin !== "unvault") {
    throw new TemplateError(`the lookup \`${plugin}\` is not supported, only env, file, unvault and vars`, {
      fix: "Pass the value with -e, or in an environment variable.",
    });
  }
  const path = expandHome(term, env);
  try {
    const places = [playbookDir, cwd].flatMap((folder) => [resolve(folder, "files", path), resolve(folder, path)]);
    const text = vault.readFile(places.find(existsSync) ?? resolve(playbookDir, path), cwd, (whole, source) => {
      if (source.isFromVault) secrets.add(whole.trim());
      return requireDecoded(whole, source.name);
    });
    const start = isTruthy(named.get("lstrip")) ? text.trimStart() : text;
    return isTruthy(named.get("rstrip") ?? plugin === "file") ? start.trimEnd() : start;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    if (named.get("errors") === "ignore" || named.get("errors") === "warn") return null;
    throw new TemplateError(error.message, { fix: error.fix });
  }
}
