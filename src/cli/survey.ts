export * from '../report/survey.js';
