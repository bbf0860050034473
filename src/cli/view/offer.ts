import { bold, cyan, dim, type Line, wrap, yellow } from "./line.js";

/** A question with numbered choices, and what has been typed in answer so far. */
export interface Offer {
  question: string;
  choices: readonly string[];
  typed: string;
}

/** The question gives way where rows are scarce, so that no choice is cut off. */
export function offerLines(offer: Offer, width: number, height: number = Number.POSITIVE_INFINITY): Line[] {
  const choices = offer.choices.flatMap((choice, at) => {
    const isTyped = offer.typed === String(at + 1);
    return wrap([cyan(`${isTyped ? "›" : " "} ${at + 1}  `)], [isTyped ? bold(choice) : choice], width);
  });
  const question = wrap([yellow("? ")], [bold(offer.question)], width);
  return [...question.slice(0, Math.max(1, height - choices.length - 1)), ...choices, answerLine(offer)];
}

export function answerLine({ typed }: Offer): Line {
  return [dim("  The run goes on meanwhile. Type a number, then Enter: "), typed];
}
