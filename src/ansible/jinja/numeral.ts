/** A number that JavaScript alone would misreport: `1.30` must keep its text, and `2.0` must stay a float. */
export class Numeral {
  constructor(
    readonly value: number,
    readonly isFloat: boolean,
    readonly written?: string,
  ) {}

  /** As Python prints it. */
  toString(): string {
    return this.isFloat && Number.isInteger(this.value) ? this.value.toFixed(1) : String(this.value);
  }

  toJSON(): number {
    return this.value;
  }
}

export function writtenNumber(value: number, isFloat: boolean, written: string): number | Numeral {
  return String(value) === written ? value : new Numeral(value, isFloat, written);
}

export function float(value: number): number | Numeral {
  return Number.isInteger(value) ? new Numeral(value, true) : value;
}
