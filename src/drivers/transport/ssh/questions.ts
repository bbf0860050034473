import type { Prompter } from "../../../host/backend.js";
import { ignore } from "../channel.js";

/** Asks one question at a time, and each only once however many hosts need the answer. */
export class Questions {
  private turn: Promise<unknown> = Promise.resolve();
  private readonly confirmations = new Map<string, Promise<boolean>>();
  private readonly secrets = new Map<string, Promise<string | undefined>>();

  constructor(private readonly prompter: Prompter | undefined) {}

  get canAsk(): boolean {
    return this.prompter !== undefined;
  }

  confirm(question: string, topic = question): Promise<boolean> {
    const answer = this.confirmations.get(topic) ?? this.inTurn(() => this.prompter?.confirm(question)).then(Boolean);
    this.confirmations.set(topic, answer);
    return answer;
  }

  rememberedSecret(question: string): Promise<string | undefined> {
    const answer = this.secrets.get(question) ?? this.secret(question);
    this.secrets.set(question, answer);
    return answer;
  }

  /** Undefined when there is nobody to ask. */
  secret(question: string): Promise<string | undefined> {
    // Servers write some of these questions.
    return this.inTurn(() => this.prompter?.secret(question.replace(/\p{Cc}+/gu, " ").trim()));
  }

  private inTurn<T>(ask: () => Promise<T> | undefined): Promise<T | undefined> {
    const answer = this.turn.then(ask);
    this.turn = answer.catch(ignore);
    return answer;
  }
}
