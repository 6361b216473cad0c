import JestSequencer from '@jest/test-sequencer';

const isApiTest = ({ path }) => path.includes('/tests/api/');

/** On a clean clone jest goes by size, though a short API test outlasts a long unit test. So those start first. */
export default class Sequencer extends JestSequencer {
  async sort(tests) {
    return (await super.sort(tests)).sort((a, b) => isApiTest(b) - isApiTest(a));
  }
}
