/** Markup that is safe to send. Only `html` makes it, and that escapes every string put into it. */
class Markup {
  constructor(readonly text: string) {}
}
export type { Markup };

/** An empty list stands for nothing. */
export type Content = string | Markup | readonly Content[];

export function html(parts: TemplateStringsArray, ...values: readonly Content[]): Markup {
  return new Markup(String.raw({ raw: parts }, ...values.map(render)));
}

function render(value: Content): string {
  if (typeof value === 'string')
    return value.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
  return value instanceof Markup ? value.text : value.map(render).join('');
}

/** Every page is a query on one path, so a link holds under any prefix, with or without a last slash. */
export function link(query: Readonly<Record<string, string>>, text: Content): Markup {
  return html`<a href="?${new URLSearchParams(query).toString().replaceAll('%2F', '/')}">${text}</a>`;
}
