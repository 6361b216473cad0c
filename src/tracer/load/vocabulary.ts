import { actionsIn } from './actions.js';

/** In JSON text, a word may follow the letter of an escape. */
const CLUSTER_WORD = /(?:\b|\\[nrt])(?:lookup|Capabilities)\b/;
/** Each way to the served APIs, with the literal that it is asked about, if there is one. */
const API_USE = /APIVersions(?:\.Has\s+\\?["`]([\w.-]+)(?:\/[\w./-]*)?\\?["`])?|Capabilities\b(?!\.[A-Z])/g;
const KEY = /^[\w][\w.-]{0,62}$/;
const API_VERSION = /^([a-z\d-]+(?:\.[a-z\d-]+)+)\/v\d/;
/** Among the API groups, this stands for the version of Kubernetes. */
export const KUBERNETES = 'Kubernetes';

/** The words of a chart's template actions and values. A key that is not among them is one that it never names. */
export class Vocabulary {
  readonly #words = new Set<string>();
  /** The words of the chart's whole text, in lower case. */
  readonly #text = new Set<string>();
  readonly #groups = new Set<string>();
  readonly #functions = new Set<string>();
  readonly #literals = new Set<string>();
  readonly #base: Vocabulary | undefined;
  #readsCluster = false;
  #anyGroup = false;

  /** It has all that `base` has, and adds nothing to that, so the releases of a chart can share one. */
  constructor(base?: Vocabulary) {
    this.#base = base;
  }

  /** If not, there is no `lookup` and no `.Capabilities`, and nothing in the cluster can change a render. */
  get readsCluster(): boolean {
    return this.#readsCluster || this.#base?.readsCluster === true;
  }

  /** Whether a render can tell an install from an upgrade, or one revision from the next. */
  get readsMode(): boolean {
    return ['IsInstall', 'IsUpgrade', 'Revision'].some((word) => this.#has(word));
  }

  /** Every key that the chart could read from an input's `data`. */
  get keys(): string[] {
    const own = [...this.#words, ...this.#literals].filter((word) => KEY.test(word));
    return [...new Set([...(this.#base?.keys ?? []), ...own])];
  }

  /** The groups of the API versions that its actions spell out, such as those that it passes to a helper. */
  get namedGroups(): string[] {
    const own = [...this.#literals].flatMap((text) => API_VERSION.exec(text)?.[1] ?? []);
    return [...(this.#base?.namedGroups ?? []), ...own];
  }

  /** The API groups that `APIVersions.Has` is asked about, or undefined if the text does not tell. */
  get apiGroups(): ReadonlySet<string> | undefined {
    const inherited = this.#base ? this.#base.apiGroups : [];
    return this.#anyGroup || inherited === undefined ? undefined : new Set([...inherited, ...this.#groups]);
  }

  /** The number of its own words. */
  get size(): number {
    return this.#words.size + this.#text.size + this.#functions.size + this.#literals.size;
  }

  addTemplate(text: string): void {
    this.#addText(text);
    if (!text.includes('{{')) return;
    // The whole text, since `}}` in a string does not end an action.
    this.#noteUses(text);
    const tokens = new Set<string>();
    for (const action of actionsIn(text)) for (const token of action) tokens.add(token.text);
    this.#addWords([...tokens].join(' '));
    for (const token of tokens) {
      if (/^\w/.test(token)) this.#functions.add(copyOf(token));
      else if (/^["`][\w./-]{1,100}["`]$/.test(token)) this.#literals.add(copyOf(token.slice(1, -1)));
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
    // A template in YAML or JSON has escapes, so each word near the start of an action counts as a call.
    for (const piece of text.split('{{').slice(1))
      for (const word of piece.slice(0, 500).match(/(?<![\w.$])\w+/g) ?? [])
        this.#functions.add(copyOf(word));
    for (const word of new Set(text.match(/\w{1,32}(?:[.-]\w{1,32}){1,4}/g)))
      this.#literals.add(copyOf(word));
  }

  calls(name: string): boolean {
    return this.#functions.has(name) || this.#base?.calls(name) === true;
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
    if (text.includes('KubeVersion')) this.#groups.add(KUBERNETES);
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
