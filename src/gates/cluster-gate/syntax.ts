/** What an expression's syntax tree says about its cost and its needs. */
import type { ASTNode } from '@marcbachmann/cel-js';

/** Each node under `root`, with its parent. */
function* walk(root: ASTNode, parent?: ASTNode): Generator<readonly [ASTNode, ASTNode | undefined]> {
  yield [root, parent];
  for (const child of childrenOf(root)) yield* walk(child, root);
}

function childrenOf(node: ASTNode): readonly ASTNode[] {
  switch (node.op) {
    case 'value':
    case 'id':
      return [];
    case '.':
    case '.?':
      return [node.args[0]];
    case '!_':
    case '-_':
      return [node.args];
    case 'call':
      return node.args[1];
    case 'rcall':
      return [node.args[1], ...node.args[2]];
    case 'map':
      return node.args.flat();
    default:
      return node.args;
  }
}

/** The fields that are selected from a variable. Undefined stands for a use of the variable as a whole. */
export function fieldsUsed(root: ASTNode, variable: string): (string | undefined)[] {
  return [...walk(root)]
    .filter(([node]) => node.op === 'id' && node.args === variable)
    .map(([, parent]) => {
      if (parent?.op === '.' || parent?.op === '.?') return parent.args[1];
      const index = parent?.op === '[]' || parent?.op === '[?]' ? parent.args[1] : undefined;
      return index?.op === 'value' && typeof index.args === 'string' ? index.args : undefined;
    });
}

/** Whether one call can take far longer than its arguments are large. `duration` backtracks as `matches` does. */
export function hasSlowCall(root: ASTNode): boolean {
  const slow = ['matches', 'duration', 'lastIndexOf'];
  return [...walk(root)].some(
    ([node]) => (node.op === 'call' || node.op === 'rcall') && slow.includes(node.args[0]),
  );
}

/** Where the first expression of each comprehension starts in the source: just after its variable's comma. */
export function loopBodyOffsets(root: ASTNode): number[] {
  const loops = ['all', 'exists', 'exists_one', 'filter', 'map'];
  return [...walk(root)]
    .flatMap(([node]) =>
      node.op === 'rcall' && loops.includes(node.args[0]) ? node.args[2].slice(0, 1) : [],
    )
    .map(({ end }) => end + (/^(?:[\s)]|\/\/[^\n]*\n)*,/.exec(root.input.slice(end))?.[0].length ?? 0))
    .sort((a, b) => a - b);
}
