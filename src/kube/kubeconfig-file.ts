import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { parseAllDocuments } from 'yaml';
import { arrayAt, field, isRecord, stringAt } from '../domain/json.js';
import { UsageError } from '../domain/usage-error.js';
import { codeOf } from './errors.js';

export interface KubeconfigFile {
  readonly content: unknown;
  readonly folder: string;
}

/** A cluster, a user or a context. Its paths are relative to the folder of its own file. */
export interface Definition {
  readonly name: string;
  readonly fields: unknown;
  readonly folder: string;
}

export function readKubeconfigFile(setting: string, file: string): KubeconfigFile {
  const refuse = (cause: string): never => {
    throw new UsageError(`${setting} ${file}: ${cause}`);
  };
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    return refuse(`cannot read it (${codeOf(error) ?? 'failed'})`);
  }
  return { content: parseKubeconfig(bytes, refuse), folder: resolve(dirname(file)) };
}

/** Not the library's reader, which refuses an empty file or a flaw in an unused entry, and drops fields. */
export function parseKubeconfig(bytes: Uint8Array, refuse: (cause: string) => never): unknown {
  const text = legacyHookDecode(bytes);
  // Like kubectl, take the first document, and the last of two equal keys.
  const [document] = parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: 'silent' });
  const [fault] = document?.errors ?? [];
  // The error's message quotes the lines around the fault, and one of them may be a token.
  if (fault) refuse(`bad YAML at line ${fault.linePos?.[0].line ?? 1}`);
  let content: unknown;
  try {
    content = document?.toJS() ?? {};
  } catch {
    refuse('bad YAML: an alias cannot be resolved');
  }
  if (!isRecord(content))
    refuse('it is not a kubeconfig (YAML or JSON, in UTF-8 or in UTF-16 with a byte-order mark)');
  return content;
}

/** The first file to define a name wins, as in kubectl. */
export function definitionOf(
  files: readonly KubeconfigFile[],
  type: 'cluster' | 'user' | 'context',
  name: string,
): Definition | undefined {
  for (const { content, folder } of files) {
    const entry = arrayAt(content, `${type}s`).find((each) => (textAt(each, 'name') ?? '') === name);
    if (entry !== undefined) return { name, fields: field(entry, type), folder };
  }
  return undefined;
}

/** A name such as 2024 is a number to YAML. */
export function textAt(value: unknown, key: string): string | undefined {
  const found = field(value, key);
  return typeof found === 'number' || typeof found === 'boolean' ? String(found) : stringAt(value, key);
}

/** kubectl reads YAML 1.1, which has more words for true. */
export function isOn(value: unknown, key: string): boolean {
  return /^(true|yes|y|on)$/i.test(textAt(value, key) ?? '');
}

export function pathAt({ fields, folder }: Definition, key: string): string | undefined {
  const path = textAt(fields, key);
  return path === undefined ? undefined : resolve(folder, path);
}
