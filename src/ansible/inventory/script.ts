import { InputError } from "../../util/errors.js";
import type { Model, Source } from "./model.js";
import { outputOf, type Surroundings } from "./program.js";
import { Document, readListing } from "./structured.js";

/** Runs a dynamic inventory: `--list`, then `--host NAME` for each host unless `_meta` gave their variables. */
export async function readScript(
  source: Required<Pick<Source, "name" | "file">>,
  model: Model,
  where: Surroundings,
): Promise<void> {
  const ask = async (...args: string[]): Promise<Document> => {
    const output = await outputOf([source.file, ...args], where);
    try {
      return new Document(source, { value: JSON.parse(output), lineOf: () => undefined });
    } catch {
      throw new InputError(`${source.name} ${args.join(" ")}: did not print JSON`, {
        fix: "Run it to see what it prints.",
      });
    }
  };
  const listing = await ask("--list");
  const hosts = readListing(listing, model);
  if (listing.at(["_meta", "hostvars"]) !== undefined) return;
  for (const name of hosts) {
    (await ask("--host", name)).definitions([], `the variables of ${name}`, model.hosts.get(name)?.vars);
  }
}
