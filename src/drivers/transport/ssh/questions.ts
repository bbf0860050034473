import PQueue from "p-queue";
import type { Prompter } from "../../../host/backend.js";
import { getOrSet } from "../../../util/collections.js";

/** Asks one question at a time, and each only once however many hosts need the answer. */
export class Questions {
  private readonly queue = new PQueue({ concurrency: 1 });
  private readonly confirmations = new Map<string, Promise<boolean>>();
  private readonly secrets = new Map<string, Promise<string | undefined>>();

  constructor(private readonly prompter: Prompter | undefined) {}

  get canAsk(): boolean {
    return this.prompter !== undefined;
  }

  confirm(question: string, topic = question): Promise<boolean> {
    return getOrSet(this.confirmations, topic, () =>
      this.queue.add(async () => this.prompter?.confirm(question)).then(Boolean),
    );
  }

  rememberedSecret(question: string): Promise<string | undefined> {
    return getOrSet(this.secrets, question, () => this.secret(question));
  }

  /** Undefined when there is nobody to ask. */
  secret(question: string): Promise<string | undefined> {
    // Servers write some of these questions.
    return this.queue.add(async () => this.prompter?.secret(question.replace(/\p{Cc}+/gu, " ").trim()));
  }
}
