/** What a history has lost since an earlier moment, and whether the chart's output depends on it. */
import { isDeepStrictEqual } from 'node:util';
import { isMember, type InputId, type Inputs } from './scenario.js';

/** A whole input, or with a key one of its values. */
export interface Loss {
  input: InputId;
  key?: string;
}

/** Why a force would be wrong, or why either answer is right. Unset if nothing speaks against a force. */
export type Objection = { certain: boolean; why: string } | undefined;

/** A value with white space in it counts as several items. */
export const itemsIn = (text = '') => text.match(/[^\s#]+/g)?.length ?? 0;

export function lossesOf(before: Inputs, now: Inputs): Loss[] {
  return Object.entries(before).flatMap(([input, data]): Loss[] => {
    if (!now[input]) return [{ input }];
    return Object.keys(data)
      .filter((key) => data[key] && !now[input]![key])
      .map((key) => ({ input, key }));
  });
}

/** `output` gives what the chart makes of some inputs. */
export function judgeLosses(before: Inputs, now: Inputs, output: (inputs: Inputs) => unknown): Objection {
  const matters = (inputs: Inputs) => !isDeepStrictEqual(output(inputs), output(now));
  const putBack = ({ input, key }: Loss): Inputs => ({
    ...now,
    [input]: key === undefined ? before[input]! : { ...now[input], [key]: before[input]![key]! },
  });
  const losses = lossesOf(before, now).filter((loss) => matters(putBack(loss)));

  const leavesList = ({ input, key }: Loss) => isMember(input) && key !== 'address';
  const lost = losses.find((loss) => !leavesList(loss));
  if (lost)
    return {
      certain: true,
      why: lost.key ? 'a value that matters is lost' : 'an input that matters is lost',
    };

  const isPeer = (inputs: Inputs, id: InputId) => inputs[id]?.role === 'peer';
  const members = Object.keys(now).filter(isMember);
  const joined = members.filter((id) => isPeer(now, id) && !isPeer(before, id));
  const keepsOne = members.some((id) => isPeer(now, id) && now[id]!.address === before[id]?.address);
  const isAllNew = !keepsOne && members.some((id) => isPeer(now, id));
  if (losses.length > joined.length)
    return { certain: !isAllNew, why: 'the list has lost a member that matters' };

  const items = (inputs: Inputs, ids: InputId[]) =>
    ids.reduce((sum, id) => sum + itemsIn(inputs[id]!.address), 0);
  const peersOf = (inputs: Inputs) => Object.keys(inputs).filter((id) => isMember(id) && isPeer(inputs, id));
  if (losses.length > 0 && items(now, peersOf(now)) < items(before, peersOf(before)))
    return { certain: false, why: 'the list has as many members again, but fewer addresses' };

  if (joined.some((id) => !now[id]!.address))
    return { certain: false, why: 'a member without an address has joined' };

  const created = joined.filter((id) => !before[id] && matters({ ...now, [id]: {} }));
  if (losses.length > created.length || losses.some(({ key }) => key))
    return { certain: false, why: 'a member was replaced by way of a label' };
  if (members.some((id) => isPeer(before, id) && now[id]!.role && !isPeer(now, id)))
    return { certain: false, why: 'a member has left the list by a change of its label' };
  return undefined;
}
