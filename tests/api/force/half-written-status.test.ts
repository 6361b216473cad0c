import { expect, test } from '@jest/globals';
import { consistently } from '../../support/eventually.js';
import { useStage } from '../../support/scenes.js';
import type { Step } from '../../support/stand-in.js';

// Only the stand-in can be stopped between two writes, so this file uses it even beside a real controller.
const stage = useStage({ standIn: true });

const STEPS: Step[] = ['reconciling', 'progressing', 'taken', 'applied', 'released', 'recorded', 'settled'];

test("no state between Flux's writes passes for the end of a force", async () => {
  const scene = await stage.scene().installHealthy();
  const controller = await scene.run(['--tick=100ms']);
  let previous: { resume(): void } | undefined;
  for (const step of STEPS) {
    const pause = stage.flux.standIn.pauseAt(scene.objectsRelease, step);
    if (previous) previous.resume();
    else await stage.api.delete(scene.strategies[0]);
    await pause.reached;
    await scene.forcedOnly(1);
    expect([step, await controller.metric('rendergate_force_outcomes_total')]).toEqual([step, 0]);
    previous = pause;
  }
  previous?.resume();
  await scene.outcomes('repaired', 1);
  await scene.forcedOnly(1);
});

test('an object that was back only briefly makes the force a repair, so the next one need not wait', async () => {
  const scene = await stage.scene().installHealthy();
  await scene.run();
  const pause = stage.flux.standIn.pauseAt(scene.objectsRelease, 'applied');
  await stage.api.delete(scene.strategies[0]);
  await pause.reached;
  await scene.satisfied();
  await stage.api.delete(scene.strategies[0]);
  await scene.reports('Forcing', 1);
  pause.resume();
  await scene.outcomes('repaired', 2);
  await scene.forcedOnly(2);
});

test('a force that Flux has taken may outlast --min-force-interval', async () => {
  const scene = await stage.scene().installHealthy();
  const controller = await scene.run(['--min-force-interval=5s']);
  const pause = stage.flux.standIn.pauseAt(scene.objectsRelease, 'taken');
  await stage.api.delete(scene.strategies[0]);
  await pause.reached;
  await consistently(async () => expect(await controller.metric('rendergate_force_outcomes_total')).toBe(0), {
    duration: 7000,
  });
  pause.resume();
  await scene.outcomes('repaired', 1);
  await scene.forcedOnly(1);
});
