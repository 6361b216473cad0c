import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Subject } from 'rxjs';
import { NamespaceIndex } from '../../../../src/app/reads/namespace-index.js';
import { nameId } from '../../../../src/domain/read-rules.js';
import { SharedWatches } from '../../../../streams/shared-watches.js';

test('after any changes, a namespace has the objects that the watch has in it', () => {
  const change = fc.record({
    type: fc.constantFrom('put', 'delete'),
    item: fc.record({
      metadata: fc.record({ namespace: fc.constantFrom('a', 'b'), name: fc.constantFrom('x', 'y', 'z') }),
      data: fc.nat(),
    }),
  });
  fc.assert(
    fc.property(fc.array(change, { minLength: 1 }), (changes) => {
      const watch$ = new Subject();
      const watches = new SharedWatches(
        () => watch$,
        ({ metadata }) => nameId(metadata),
      );
      const index = new NamespaceIndex();
      watches.follow('key', [{ watch: 'kind', topic: 'all' }]);
      watch$.next({ type: 'synced', items: [] });

      for (const each of changes) {
        watch$.next(each);
        const view = watches.view('kind');
        const all = [...view.items.values()];
        expect(index.objectsIn(view, undefined)).toEqual(all);
        expect(index.objectsIn(view, 'a')).toEqual(all.filter(({ metadata }) => metadata.namespace === 'a'));
      }
    }),
    { seed: 1 },
  );
});

test('the objects of a cluster-scoped kind are in every namespace', () => {
  const node = { metadata: { name: 'node' } };
  expect(new NamespaceIndex().objectsIn({ items: new Map([['/node', node]]) }, 'a')).toEqual([node]);
});
