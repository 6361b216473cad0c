export * from '../report/trace-text.js';
