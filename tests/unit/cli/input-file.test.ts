import { expect, test } from '@jest/globals';
import { readInputFile } from '../../../src/cli/input-file.js';
import { UsageError } from '../../../src/domain/usage-error.js';

test('a file that cannot be read is named, with the cause', async () => {
  await expect(readInputFile('/absent/app.yaml')).rejects.toEqual(
    new UsageError('/absent/app.yaml: cannot read it (ENOENT)'),
  );
});

test('a file’s text in place of its path is refused, and not printed', async () => {
  await expect(readInputFile('kind: HelmRelease\nspec: { values: { password: planted } }')).rejects.toEqual(
    new UsageError('--filename: expected a path, or - for standard input, not the text of a file'),
  );
});
