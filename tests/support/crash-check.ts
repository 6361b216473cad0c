import { afterAll, afterEach } from '@jest/globals';
import { assertNoCrashes } from './rendergate.js';

// jest loads this before every test file, so no test that starts a Controller can forget the check.
afterEach(assertNoCrashes);
// jest runs no afterEach for a concurrent test, so there a crash fails the file.
afterAll(assertNoCrashes);
