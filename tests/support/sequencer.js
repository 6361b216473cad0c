import JestSequencer from '@jest/test-sequencer';

const SLOWEST_FIRST = [/packaging\.test\.ts$/, /\/tests\/api\//, /./];
const rank = ({ path }) => SLOWEST_FIRST.findIndex((pattern) => pattern.test(path));

/** On a clean clone jest goes by a file's size, and would leave a short but slow one to run alone at the end. */
export default class Sequencer extends JestSequencer {
  async sort(tests) {
    return (await super.sort(tests)).sort((a, b) => rank(a) - rank(b));
  }
}
