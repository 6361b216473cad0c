import console from 'node:console';
import process from 'node:process';

/** Ends jest's output with `N passed, N failed`. A file that could not run at all counts as one failure. */
export default class TotalsReporter {
  onRunComplete(_contexts, results) {
    const brokenFiles = results.testResults.filter(
      (file) => file.testExecError && file.numFailingTests === 0,
    );
    const skipped = results.numPendingTests + results.numTodoTests;
    const totals = `${results.numPassedTests} passed, ${results.numFailedTests + brokenFiles.length} failed`;
    // jest prints its own summary after every other reporter's.
    process.once('exit', () => console.log(skipped > 0 ? `${totals}, ${skipped} skipped` : totals));
  }
}
