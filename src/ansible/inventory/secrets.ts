import { isPlainMap } from "../../util/collections.js";
import { Numeral } from "../jinja/numeral.js";
import type { Definition } from "./model.js";

const SECRET_NAME = /(?:^|_)(?:pass|passwd|password|passphrase|token|secret)$/i;
/** Plans and logs must show these, even from an inventory that is encrypted as a whole. */
const PUBLIC_NAME = /^ansible_(?:ssh_)?(?:host|port|user|connection|become)$|_version$/;
/** Hiding a word such as `yes` everywhere would garble the output and protect nothing. */
const SHORTEST_GUESSED_SECRET = 4;

/** By its name or its file. */
export function isSecret(name: string, { isFromVault = false }: Definition): boolean {
  return SECRET_NAME.test(name) || (isFromVault && !PUBLIC_NAME.test(name));
}

export class Secrets {
  private readonly texts = new Set<string>();

  add(text: string | null | undefined): void {
    if (text) this.texts.add(text);
  }

  /** Remembers a variable's value if it is secret. */
  notice(name: string, definition: Definition, value: unknown): void {
    if (isSecret(name, definition)) this.addAll(value);
  }

  list(): string[] {
    return [...this.texts];
  }

  private addAll(value: unknown): void {
    if (Array.isArray(value) || isPlainMap(value)) for (const item of Object.values(value)) this.addAll(item);
    else if (value instanceof Numeral) this.addAll([value.written, String(value), value.value]);
    else if (typeof value === "number") this.addAll(String(value));
    else if (typeof value === "string" && value.length >= SHORTEST_GUESSED_SECRET) this.add(value);
  }
}
