import ssh2, { type AnyAuthMethod, type BaseAgent, type ParsedKey, type Prompt } from "ssh2";
import { LinkError } from "../../../util/errors.js";
import type { KeyFile, Keys } from "./keys.js";
import type { Questions } from "./questions.js";
import { isOff, type Target } from "./target.js";

const AGENT_TIMEOUT_MS = 5000;

function listKeys(agent: BaseAgent): Promise<ParsedKey[]> {
  return new Promise((resolve) => {
    setTimeout(resolve, AGENT_TIMEOUT_MS, []).unref();
    agent.getIdentities((_error, keys) => resolve((keys ?? []) as ParsedKey[]));
  });
}

/** Shows ssh2 one of the agent's keys, so that they can be offered in a chosen order. */
function narrowed(agent: BaseAgent, key: ParsedKey): BaseAgent {
  const view: BaseAgent = Object.create(agent);
  view.getIdentities = (done) => done(undefined, [key]);
  return view;
}

/** The ways of proving who we are to one host, best first. */
export class Login {
  /** The methods that the server will still take. */
  offered: readonly string[] = [];
  private readonly tried: string[] = [];
  private readonly locked: string[] = [];

  constructor(
    private readonly label: string,
    private readonly target: Target,
    private readonly keys: Keys,
    private readonly questions: Questions,
    /** Stops the connect timeout while a person is answering. */
    private readonly withoutTimeout: <T>(answer: Promise<T>) => Promise<T>,
  ) {}

  async *methods(): AsyncGenerator<AnyAuthMethod, undefined> {
    const { user: username, password, options } = this.target;
    yield { type: "none", username };
    // Keys come first, except that a given password must not be crowded out by MaxAuthTries or a passphrase prompt.
    const prefersPassword = Boolean(password) && this.offered.some((method) => /password|keyboard/.test(method));
    if (prefersPassword) yield* this.typedMethods();
    if (!isOff(options, "pubkeyauthentication")) yield* this.keyMethods();
    if (!this.tried.includes("the password")) yield* this.typedMethods();
  }

  failure(): LinkError {
    const { user, hostname, identityFiles } = this.target;
    const missing = identityFiles.filter(
      (path) => !/\/\.ssh\/id_\w+$/.test(path) && this.keys.read(path).state === "unreadable",
    );
    return new LinkError("authentication", `${this.label}: SSH login as ${user} at ${hostname} was refused`, {
      details: [
        `It takes: ${this.offered.join(", ")}. Tried: ${this.tried.join(", ") || "nothing, for want of a key or password"}.`,
        ...missing.map((path) => `${path} cannot be read.`),
        ...this.locked.map((path) => `${path} needs its passphrase.`),
      ],
      fix:
        this.locked.length > 0
          ? "Load the key with ssh-add, or run kuberoll in a terminal and type its passphrase."
          : "Check the user (-u, ansible_user) and the key (--private-key, ssh-add), or give a password with -k.",
    });
  }

  private async *keyMethods(): AsyncGenerator<AnyAuthMethod> {
    const { user: username, identityFiles, identitiesOnly, agent: socket } = this.target;
    const files = identityFiles.map((path) => this.keys.read(path));
    const agent = socket === undefined ? undefined : ssh2.createAgent(socket);
    const held = agent === undefined ? [] : await listKeys(agent);
    const isFileOf = (key: ParsedKey, file: KeyFile): boolean => file.publicKey?.equals(key.getPublicSSH()) ?? false;
    const named = held.filter((key) => files.some((file) => isFileOf(key, file)));
    const others = identitiesOnly ? [] : held.filter((key) => !named.includes(key));
    const unheld = files.filter((file) => !held.some((key) => isFileOf(key, file)));
    const candidates = [
      ...named,
      ...unheld.filter(({ state }) => state === "ready"),
      ...others,
      ...unheld.filter(({ state }) => state === "encrypted"),
    ];

    for (const candidate of candidates) {
      if (!this.offered.includes("publickey")) return;
      if ("path" in candidate) {
        const key = candidate.key ?? (await this.withoutTimeout(this.keys.unlock(candidate.path)))?.key;
        (key === undefined ? this.locked : this.tried).push(candidate.path);
        if (key !== undefined) yield { type: "publickey", username, key };
      } else if (agent !== undefined) {
        this.tried.push(`the agent's key ${candidate.comment}`.trim());
        yield { type: "agent", username, agent: narrowed(agent, candidate) };
      }
    }
  }

  private async *typedMethods(): AsyncGenerator<AnyAuthMethod> {
    const { user: username, password, options } = this.target;
    // A refused key is an error, not a reason to ask for the password of every host.
    const mayAsk =
      this.questions.canAsk && !this.offered.includes("publickey") && !isOff(options, "kbdinteractiveauthentication");
    const sendsPassword = Boolean(password) && this.offered.includes("password");
    if (password && sendsPassword) {
      this.tried.push("the password");
      yield { type: "password", username, password };
      // A wrong password is sent once. Go on only if it was right, and a second factor is wanted.
      if (this.offered.includes("password")) return;
    }
    if (this.offered.includes("keyboard-interactive") && (password || mayAsk)) {
      this.tried.push(password && !sendsPassword ? "the password" : "keyboard-interactive");
      yield {
        type: "keyboard-interactive",
        username,
        prompt: (_name, _instructions, _language, prompts, finish) => {
          this.withoutTimeout(Promise.all(prompts.map((prompt) => this.answer(prompt)))).then(finish, () => finish([]));
        },
      };
    }
  }

  private async answer({ prompt }: Prompt): Promise<string> {
    const { password } = this.target;
    const wantsPassword = /password/i.test(prompt) && !/one.time|new password/i.test(prompt);
    if (password && (wantsPassword || !this.questions.canAsk)) return password;
    return (await this.questions.secret(`${this.label}: ${prompt}`)) ?? "";
  }
}
