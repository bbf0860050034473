#!/usr/bin/env node
import { ExitCode } from "../util/errors.js";
import { runCli } from "./program.js";

/** A closed pipe, or a terminal that has gone: nobody misses the output. */
const NO_READER = ["EPIPE", "EIO"];

// Trouble with the output must not end a run in the middle of a step, so it is told at the end.
let lost: Error | undefined;
process.stderr.on("error", () => {});
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (!NO_READER.includes(error.code ?? "")) lost ??= error;
});
process.once("beforeExit", () => {
  if (!lost) return;
  process.stderr.write(`The command has ended, but its output could not be written: ${lost.message}\n`);
  process.exitCode ||= ExitCode.failed;
});

process.exitCode = await runCli(process.argv.slice(2));
