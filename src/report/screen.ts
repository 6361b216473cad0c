export type Colour = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'magenta' | 'cyan';

/** What standard output can show. */
export interface Screen {
  /** Infinite in a pipe or a file, where nothing is cut short. */
  readonly width: number;
  readonly paint: (colour: Colour, text: string) => string;
}

export const PLAIN: Screen = { width: Infinity, paint: (_, text) => text };
