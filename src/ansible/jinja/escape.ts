export function isTemplate(text: string): boolean {
  return /\{[{%#]/.test(text);
}

/** Gives a template that renders to exactly this text, which is how `!unsafe` values are kept. */
export function escapeTemplate(text: string): string {
  return text.replace(/\{(?=[{%#])/g, "{{ '{' }}");
}
