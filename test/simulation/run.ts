import { runBundled } from "./bundle.js";

process.exitCode = (await runBundled(process.argv.slice(2), "inherit")).status ?? 1;
