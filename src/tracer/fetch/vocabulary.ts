/** The words of a chart's template actions and values. A key that is not among them is one that it never names. */
export class Vocabulary {
  readonly #words = new Set<string>();

  addTemplate(text: string): void {
    for (const piece of text.split('{{').slice(1)) this.add(piece.split('}}', 1)[0] ?? '');
  }

  addValues(yaml: string): void {
    this.add(yaml.replace(/^[ \t]*#.*$/gm, ''));
  }

  add(text: string): void {
    // A slice would keep the whole text alive.
    for (const word of new Set(wordsOf(text))) {
      if (!this.#words.has(word)) this.#words.add(Buffer.from(word).toString());
    }
  }

  names(key: string): boolean {
    return this.#words.has(key) || wordsOf(key).every((word) => this.#words.has(word));
  }
}

function wordsOf(text: string): string[] {
  return text.match(/\w{1,64}/g) ?? [];
}
