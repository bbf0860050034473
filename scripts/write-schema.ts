import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUILT_IN_DIR } from "../src/app/load-playbook.js";
import { playbookSchema } from "../src/plan/playbook/schema.js";
import { allSteps } from "../src/steps/index.js";

writeFileSync(join(BUILT_IN_DIR, "schema.json"), playbookSchema(allSteps.values()));
