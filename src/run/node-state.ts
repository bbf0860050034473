import type { Effect } from "../steps/step.js";

/** Where a node stands as a play takes it out of service and back. */
export type NodeState =
  | "in-service"
  | "cordoned"
  | "drained"
  /** A task may have left it unfit for pods. Only this state outlives the command, in the journal. */
  | "changed"
  /** Seen healthy again, and about to be uncordoned. */
  | "verified"
  /** A step has undone the change, and the node has been seen healthy. */
  | "rolled-back"
  /** Uncordoned, with the hooks that follow that still to run. */
  | "returned";

/** A task that has been passed counts by its step's effect. */
export type NodeEvent = Effect | "change" | "verify" | "roll-back" | "next-task";

interface Rules {
  /** Whether Ctrl-C or another host's failure stops it here, or must wait, since stopping would leave it worse off. */
  mayStop: boolean;
  /** What becomes of it when its play does stop here. */
  whenStopped: "give-back" | "keep-out";
  next: Partial<Record<NodeEvent, NodeState>>;
}

export const NODE_STATES: Record<NodeState, Rules> = {
  "in-service": {
    mayStop: true,
    whenStopped: "give-back",
    next: { cordons: "cordoned", drains: "drained", change: "changed" },
  },
  cordoned: {
    mayStop: true,
    whenStopped: "give-back",
    next: { drains: "drained", uncordons: "in-service", change: "changed" },
  },
  drained: { mayStop: true, whenStopped: "give-back", next: { uncordons: "in-service", change: "changed" } },
  changed: { mayStop: false, whenStopped: "keep-out", next: { verify: "verified" } },
  verified: { mayStop: false, whenStopped: "keep-out", next: { uncordons: "returned", "roll-back": "rolled-back" } },
  "rolled-back": { mayStop: false, whenStopped: "give-back", next: { "next-task": "drained" } },
  returned: { mayStop: false, whenStopped: "give-back", next: { "next-task": "in-service", change: "changed" } },
};

export function stateAfter(state: NodeState, event: NodeEvent | undefined): NodeState {
  return (event && NODE_STATES[state].next[event]) ?? state;
}
