#!/usr/bin/env node
import { runCli } from "./program.js";

// A closed pipe or a lost terminal must not end a run in the middle of a step.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

process.exitCode = await runCli(process.argv.slice(2));
