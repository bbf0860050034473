// Preloaded into the command that is measured.
process.on("exit", () =>
  require("node:fs").writeFileSync(process.env.USAGE_FILE, JSON.stringify(process.resourceUsage())),
);
