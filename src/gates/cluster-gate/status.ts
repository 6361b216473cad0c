export * from '../../report/cluster-gate-status.js';
