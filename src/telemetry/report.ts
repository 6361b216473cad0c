export * from '../report/check-text.js';
