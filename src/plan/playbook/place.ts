import type { YamlPath } from "../../ansible/yaml/parse.js";
import { InputError } from "../../util/errors.js";
import { printable } from "../../util/text.js";

/** A position inside a playbook or a hook, for saying where something is wrong. */
export class Place {
  constructor(
    private readonly locate: (path: YamlPath) => string,
    private readonly path: YamlPath = [],
  ) {}

  at(...keys: YamlPath): Place {
    return new Place(this.locate, [...this.path, ...keys]);
  }

  error(message: string, fix?: string): InputError {
    return new InputError(printable(`${this}: ${message}`), { fix });
  }

  toString(): string {
    return this.locate(this.path);
  }
}
