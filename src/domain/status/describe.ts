export * from '../../report/describe.js';
