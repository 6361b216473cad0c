export * from '../../report/store.js';
