import type { Step } from "../step.js";

export const taskSteps: Step[] = [];
