/** Puts a scenario's idioms together: into a template for Helm, and into what that template must render. */
import { constant, partsOf, RenderFails, type Field, type Single, type World } from './idioms.js';
import { idiomOf, isYaml, kindOf, nameOf, namedInputs, type Place, type Scenario } from './scenario.js';

export interface Rendered {
  /** By the name of each field. An object with one value has the field `value`. */
  fields: Record<string, string>;
  policy?: string;
  /** It is rendered only while something is present, or absent. */
  condition?: 'present' | 'absent';
}

/** By `KIND/NAME`. */
export interface Render {
  objects: Record<string, Rendered>;
  hooks: Record<string, Rendered>;
}

export const CREDENTIALS = 'Secret/credentials';
export const DEPLOYMENT = 'Deployment/web';
export const OBJECT_AT: Record<Place, string> = {
  config: 'ConfigMap/config',
  secret: CREDENTIALS,
  env: DEPLOYMENT,
  annotation: DEPLOYMENT,
};

export class Chart {
  private readonly fields: Field[];
  private readonly singles: Single[];

  constructor(private readonly scenario: Pick<Scenario, 'idioms' | 'settings'>) {
    const parts = scenario.idioms.flatMap((idiom, index) =>
      partsOf(idiom, `${idiom.is.toLowerCase()}${index}`),
    );
    const fields = parts.filter((part) => 'place' in part);
    // Each place has one fixed field: it is never empty, and another writer has something to change.
    const places = new Set<Place>(['config', ...fields.map(({ place }) => place)]);
    const fixed = [...places].map((place) => ({ place, name: constant('fixed'), value: constant('yes') }));
    this.fields = [...fixed, ...fields];
    this.singles = parts.filter((part) => 'kind' in part);
  }

  /** The kinds of all that it can render. */
  get kinds(): string[] {
    const ofFields = this.fields.map(({ place }) => kindOf(OBJECT_AT[place]));
    return [...new Set([...ofFields, ...this.singles.map(({ kind }) => kind)])];
  }

  /** A hook's name is fixed. */
  hookIds(world: World): string[] {
    return this.singles
      .filter(({ isHook }) => isHook)
      .map(({ kind, name }) => `${kind}/${name.value(world)}`);
  }

  /** Undefined if Helm would fail. */
  render(world: World): Render | undefined {
    const render: Render = { objects: {}, hooks: {} };
    try {
      for (const { place, name, value, block } of this.fields) {
        const { fields } = (render.objects[OBJECT_AT[place]] ??= { fields: {} });
        for (const at of block?.worlds(world) ?? [world]) fields[name.value(at)] = value.value(at);
      }
      for (const { kind, name, value, block, policy, isHook } of this.singles) {
        for (const at of block?.worlds(world) ?? [world]) {
          const condition = block && (block.open.startsWith('if not') ? 'absent' : 'present');
          const rendered: Rendered = { fields: { value: value.value(at) }, policy, condition };
          render[isHook ? 'hooks' : 'objects'][`${kind}/${name.value(at)}`] = rendered;
        }
      }
    } catch (error) {
      if (error instanceof RenderFails) return undefined;
      throw error;
    }
    return render;
  }

  get template(): string {
    const { stringData } = this.scenario.settings ?? {};
    const secret = stringData
      ? `stringData:\n${this.entries('secret', 2)}`
      : `data:\n${this.entries('secret', 2, ' | b64enc')}`;
    return [
      ...this.lookups(),
      `${head('ConfigMap', 'config')}\ndata:\n${this.entries('config', 2)}`,
      ...(this.at('secret').length > 0 ? [`${head('Secret', 'credentials')}\n${secret}`] : []),
      ...(this.kinds.includes('Deployment') ? [this.deployment()] : []),
      ...this.singles.map((single) => within(single, document(single))),
      '',
    ].join('\n');
  }

  private lookups(): string[] {
    const { scenario } = this;
    const lines = namedInputs(scenario).map((id) => {
      const name = nameOf(id);
      const lookup = `{{- $${name} := lookup "v1" "${isYaml(id) ? 'ConfigMap' : kindOf(id)}" .Release.Namespace "${name}" }}`;
      return isYaml(id)
        ? `${lookup}{{ if $${name} }}{{ $${name} = dict "data" (fromYaml ($${name}.data.text | default "")) }}{{ end }}`
        : lookup;
    });
    if (idiomOf(scenario, 'password')) {
      lines.push(
        '{{- define "password" }}',
        '{{- lookup "v1" "Secret" .Release.Namespace "password" | dig "data" "value" (randAlphaNum 16 | b64enc) }}',
        '{{- end }}',
      );
    }
    if (idiomOf(scenario, 'list')) {
      const namespace = scenario.settings?.listOwnNamespace
        ? '.Release.Namespace'
        : '(print .Release.Namespace "-members")';
      lines.push(
        '{{- $peers := list }}{{ $addresses := list }}',
        `{{- range (lookup "v1" "ConfigMap" ${namespace} "").items }}`,
        '{{- if eq (dig "metadata" "labels" "role" "" .) "peer" }}',
        '{{- $peers = append $peers . }}{{ $addresses = append $addresses (dig "data" "address" "" .) }}',
        '{{- end }}{{ end }}',
      );
    }
    return lines;
  }

  private deployment(): string {
    const env = this.at('env').map((field) =>
      within(
        field,
        `            - name: {{ ${field.name.pipeline} }}\n              value: {{ ${field.value.pipeline} | quote }}`,
      ),
    );
    return [
      head('Deployment', 'web'),
      'spec:',
      '  replicas: 1',
      '  selector: {matchLabels: {app: web} }',
      '  template:',
      '    metadata:',
      '      labels: {app: web}',
      ...(this.at('annotation').length > 0 ? ['      annotations:', this.entries('annotation', 8)] : []),
      '    spec:',
      '      containers:',
      '        - name: main',
      '          image: none',
      ...(env.length > 0 ? ['          env:', ...env] : []),
    ].join('\n');
  }

  private at(place: Place): Field[] {
    return this.fields.filter((field) => field.place === place);
  }

  private entries(place: Place, indent: number, encode = ''): string {
    const entry = ({ name, value }: Field) =>
      `${' '.repeat(indent)}{{ ${name.pipeline} }}: {{ ${value.pipeline}${encode} | quote }}`;
    return this.at(place)
      .map((field) => within(field, entry(field)))
      .join('\n');
  }
}

const API_VERSIONS: Record<string, string> = {
  ...{ Deployment: 'apps/v1', StatefulSet: 'apps/v1' },
  ...{ Widget: 'example.com/v1', Store: 'example.com/v1' },
};
export const typeOf = (kind: string) => ({ apiVersion: API_VERSIONS[kind] ?? 'v1', kind });

const head = (kind: string, name: string) =>
  `---\napiVersion: ${typeOf(kind).apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}`;

const within = ({ block }: Field | Single, text: string) =>
  block ? `{{- ${block.open} }}\n${text}\n{{- end }}` : text;

function document({ kind, name, value, policy, isHook }: Single): string {
  const entry = `value: {{ ${value.pipeline} | quote }}`;
  const claim = '{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }';
  const bodies: Record<string, string> = {
    ...{
      ConfigMap: `data:\n  ${entry}`,
      Secret: `data:\n  ${entry}`,
      PersistentVolumeClaim: `spec: ${claim}`,
    },
    ...{ Widget: `spec:\n  ${entry}`, Store: `spec:\n  storage: {size: 1Gi}\n  ${entry}` },
    StatefulSet: `spec:
  replicas: {{ ${value.pipeline} }}
  serviceName: db
  selector: {matchLabels: {app: db} }
  template: {metadata: {labels: {app: db} }, spec: {containers: [{name: main, image: none}]} }
  volumeClaimTemplates: [{metadata: {name: data}, spec: ${claim} }]`,
  };
  // A ConfigMap serves as the hook, since Helm would wait for a Job, and no Pod runs here.
  const annotations = [
    ...(isHook ? ['helm.sh/hook: pre-upgrade'] : []),
    ...(policy ? [`helm.sh/resource-policy: ${policy}`] : []),
    ...(kind === 'ServiceAccount' ? [entry] : []),
  ];
  return [
    head(kind, `{{ ${name.pipeline} }}`),
    ...(annotations.length > 0 ? ['  annotations:', ...annotations.map((line) => `    ${line}`)] : []),
    ...(bodies[kind] ? [bodies[kind]] : []),
  ].join('\n');
}
