/** In JSON text, a word may follow the letter of an escape. */
const CLUSTER_WORD = /(?:\b|\\[nrt])(?:lookup|Capabilities)\b/;
/** Each way to the served APIs, with the literal that it is asked about, if there is one. */
const API_USE = /APIVersions(?:\.Has\s+\\?["`]([\w.-]+)(?:\/[\w./-]*)?\\?["`])?|Capabilities\b(?!\.[A-Z])/g;
/** A call of `keys` or `values` in a template action. */
const MAP_ITERATION = /(?<![\w.$"])(?:keys|values)\s+[.$(]|\|\s*(?:keys|values)\b/;

/** The words of a chart's template actions and values. A key that is not among them is one that it never names. */
export class Vocabulary {
  readonly #words = new Set<string>();
  /** The words of the chart's whole text, in lower case. */
  readonly #text = new Set<string>();
  readonly #groups = new Set<string>();
  readonly #base: Vocabulary | undefined;
  #readsCluster = false;
  #anyGroup = false;
  #iteratesMaps = false;

  /** It has all that `base` has, and adds nothing to that, so the releases of a chart can share one. */
  constructor(base?: Vocabulary) {
    this.#base = base;
  }

  /** If not, there is no `lookup` and no `.Capabilities`, and nothing in the cluster can change a render. */
  get readsCluster(): boolean {
    return this.#readsCluster || this.#base?.readsCluster === true;
  }

  /** Whether a template takes the keys or values of a map without sorting them, which gives them in random order. */
  get iteratesMaps(): boolean {
    return this.#iteratesMaps || this.#base?.iteratesMaps === true;
  }

  /** The API groups that `APIVersions.Has` is asked about, or undefined if the text does not tell. */
  get apiGroups(): ReadonlySet<string> | undefined {
    const inherited = this.#base ? this.#base.apiGroups : [];
    return this.#anyGroup || inherited === undefined ? undefined : new Set([...inherited, ...this.#groups]);
  }

  /** The number of its own words. */
  get size(): number {
    return this.#words.size + this.#text.size;
  }

  addTemplate(text: string): void {
    this.#addText(text);
    if (!text.includes('{{')) return;
    // The whole text, since `}}` in a string does not end an action.
    this.#noteUses(text);
    for (const piece of text.split('{{').slice(1)) {
      const [action = ''] = piece.split('}}', 1);
      this.#addWords(action);
      this.#iteratesMaps ||= MAP_ITERATION.test(action) && !/sortAlpha|\/\*/.test(action);
    }
  }

  addValues(yaml: string): void {
    this.#addText(yaml);
    // What looks like a comment may be a line of a block scalar, and so of a template.
    this.add(yaml.replace(/^[ \t]*#.*$/gm, (comment) => (comment.includes('{{') ? comment : '')));
  }

  add(text: string): void {
    this.#noteUses(text);
    this.#addWords(text);
  }

  names(key: string): boolean {
    return this.#has(key) || wordsOf(key).every((word) => this.#has(word));
  }

  /** Whether a word of letters and digits stands anywhere in the chart's files, in any case. */
  mentions(word: string): boolean {
    return this.#text.has(word.toLowerCase()) || this.#base?.mentions(word) === true;
  }

  #addText(text: string): void {
    for (const word of new Set(text.toLowerCase().match(/[a-z0-9]{1,64}/g)))
      if (!this.#text.has(word)) this.#text.add(copyOf(word));
  }

  #has(word: string): boolean {
    return this.#words.has(word) || (this.#base !== undefined && this.#base.#has(word));
  }

  #addWords(text: string): void {
    for (const word of new Set(wordsOf(text))) if (!this.#has(word)) this.#words.add(copyOf(word));
  }

  #noteUses(text: string): void {
    this.#readsCluster ||= CLUSTER_WORD.test(text);
    for (const [, first] of text.matchAll(API_USE)) {
      if (first === undefined) this.#anyGroup = true;
      else this.#groups.add(first === 'v1' ? '' : copyOf(first));
    }
  }
}

function wordsOf(text: string): string[] {
  return text.match(/\w{1,64}/g) ?? [];
}

/** A slice would keep the whole text alive. */
function copyOf(text: string): string {
  return Buffer.from(text).toString();
}
