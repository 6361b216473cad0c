import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { ChartFile } from './archive.js';

/** The files that Helm would package from a folder: it follows links, and leaves out what .helmignore names. */
export function* filesInFolder(folder: string): Generator<ChartFile> {
  const hasRules = readdirSync(folder).includes('.helmignore');
  const lines = hasRules ? readFileSync(join(folder, '.helmignore'), 'utf8').split('\n') : [];
  const rules = [...lines.map((line) => line.trim()), 'templates/.?*'].filter((line) => /^[^#]/.test(line));
  function* within(parent: string): Generator<ChartFile> {
    for (const entry of readdirSync(join(folder, parent)).sort()) {
      const name = parent + entry;
      const info = statSync(join(folder, name), { throwIfNoEntry: false });
      if (!info || rules.some((rule) => ignores(rule, name, info.isDirectory()))) continue;
      if (info.isDirectory()) yield* within(`${name}/`);
      else if (info.isFile()) yield [name, readFileSync(join(folder, name))];
    }
  }
  yield* within('');
}

/** Unlike in Git, a rule with `!` ignores everything that it does not match. */
function ignores(rule: string, name: string, isFolder: boolean): boolean {
  const [, negation, glob = '', onlyFolders] = /^(!?)(.*?)(\/?)$/s.exec(rule) ?? [];
  const pattern = glob.replace(/^\//, '').replace(/\[[^\]]+]|\\?\W/g, (part) => {
    if (part === '*' || part === '?') return part === '*' ? '[^/]*' : '[^/]';
    return part.length > 1 ? part : `\\${part}`;
  });
  const matches = new RegExp(`^${pattern}$`).test(glob.includes('/') ? name : basename(name));
  return (matches && (isFolder || !onlyFolders)) !== Boolean(negation);
}
