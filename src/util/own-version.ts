import { createRequire } from "node:module";

export const OWN_VERSION: string = createRequire(import.meta.url)("../../package.json").version;
