export * from '../report/survey-text.js';
