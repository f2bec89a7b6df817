// Random edits. Each suits a manifest as well as a live object.

/** A seeded source of choices (mulberry32). */
export function dice(seed) {
  let state = seed;
  const below = (limit) => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) % limit;
  };
  return { below, pick: (choices) => choices[below(choices.length)] };
}

function holderOf(object, path) {
  const keys = path.split(".");
  const last = keys.pop();
  const holder = keys.reduce((map, key) => {
    if (Array.isArray(map)) return map.find(({ name }) => name === key);
    map[key] ??= {};
    return map[key];
  }, object);
  return [holder, last];
}

/** Sets a field to one of these values. `undefined` drops it. */
const oneOf =
  (path, ...values) =>
  (object, { pick }) => {
    const [holder, key] = holderOf(object, path);
    holder[key] = structuredClone(pick(values));
  };

/** Adds, replaces, removes or moves one item. The variants in a group share their key. */
const listOf =
  (path, keyOf, ...groups) =>
  (object, { pick, below }) => {
    const [holder, key] = holderOf(object, path);
    const item = structuredClone(pick([pick(groups)].flat()));
    const list = (holder[key] ?? []).filter((each) => keyOf(each) !== keyOf(item));
    if (below(3) > 0) list.splice(below(list.length + 1), 0, item);
    holder[key] = list.length > 0 ? list : undefined;
  };

const named = ({ name }) => name;
const itself = (item) => item;
const gone = undefined;
const POD = "spec.template.spec";
const MAIN = `${POD}.containers.main`;

const METADATA = [
  oneOf("metadata.labels.tier", "a", "b", gone, null),
  oneOf("metadata.annotations.note", "one", "two\nlines\n", "", gone),
];

const env = (name) => [
  { name, value: "1" },
  { name, value: "2" },
  { name },
  { name, valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
];

function serviceType(object, { pick }) {
  const type = pick([gone, "ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]);
  const externalTrafficPolicy = ["NodePort", "LoadBalancer"].includes(type) ? pick([gone, "Local"]) : gone;
  object.spec ??= {};
  Object.assign(object.spec, {
    type,
    externalTrafficPolicy,
    externalName: type === "ExternalName" ? "example.invalid" : gone,
  });
}

export const EDITS = {
  Deployment: [
    ...METADATA,
    oneOf("spec.selector.matchExpressions", gone, gone, gone, [{ key: "app", operator: "Exists" }]),
    oneOf("spec.replicas", 0, 1, 3, gone),
    oneOf("spec.revisionHistoryLimit", 3, 10, gone, null),
    oneOf(
      "spec.strategy",
      gone,
      {},
      { type: "Recreate" },
      { type: "RollingUpdate" },
      { rollingUpdate: { maxSurge: 2 } },
    ),
    oneOf("spec.template.metadata.annotations.build", "1", "2", gone),
    oneOf(`${POD}.serviceAccountName`, "one", "two", gone),
    oneOf(`${POD}.nodeSelector`, { disk: "ssd" }, { disk: "ssd", zone: "a" }, gone),
    listOf(`${POD}.tolerations`, ({ key }) => key, { key: "a", operator: "Exists" }, [
      { key: "b" },
      { key: "b", value: "1" },
    ]),
    listOf(`${POD}.containers`, named, [
      { name: "side", image: "side:1" },
      { name: "side", image: "side:2", args: ["-v"] },
    ]),
    listOf(
      `${POD}.volumes`,
      named,
      [
        { name: "a" },
        { name: "a", emptyDir: {} },
        { name: "a", secret: { secretName: "s" } },
        { name: "a", configMap: { name: "c" } },
      ],
      { name: "b", emptyDir: { medium: "Memory" } },
    ),
    oneOf(`${MAIN}.image`, "web:1", "web:2", "web:latest"),
    listOf(`${MAIN}.args`, itself, "-a", "-b", "-c"),
    listOf(`${MAIN}.env`, named, env("A"), env("B"), env("C")),
    listOf(
      `${MAIN}.ports`,
      named,
      [
        { name: "http", containerPort: 80 },
        { name: "http", containerPort: 8080 },
      ],
      [
        { name: "dns", containerPort: 53 },
        { name: "dns", containerPort: 53, protocol: "UDP" },
      ],
    ),
    oneOf(
      `${MAIN}.resources`,
      gone,
      {},
      { limits: { cpu: "1000m" } },
      { limits: { cpu: null, memory: "1Gi" } },
    ),
    oneOf(
      `${MAIN}.livenessProbe`,
      gone,
      { httpGet: { port: 80 } },
      { tcpSocket: { port: 80 }, periodSeconds: 5 },
      { exec: { command: ["true"] } },
    ),
  ],
  Service: [
    ...METADATA,
    serviceType,
    serviceType,
    oneOf("spec.selector", { app: "web" }, { app: "web", track: "new" }, gone),
    oneOf("spec.sessionAffinity", "ClientIP", "None", gone),
    listOf(
      "spec.ports",
      named,
      [
        { name: "dns", port: 53 },
        { name: "dns", port: 53, protocol: "UDP" },
      ],
      [
        { name: "admin", port: 81 },
        { name: "admin", port: 82 },
        { name: "admin", port: 81, targetPort: "admin" },
      ],
    ),
  ],
  ConfigMap: [
    ...METADATA,
    oneOf("data.a", "1", "2", "", gone, null),
    oneOf("data.b", "x\ny\n", "x\nz\n", gone),
    oneOf("immutable", gone, gone, false, true),
    oneOf("binaryData.c", "AAE=", "AAI=", gone),
  ],
  Secret: [
    ...METADATA,
    oneOf("stringData.a", "fake-1", "fake-2", "", gone),
    oneOf("data.a", "ZmFrZS0x", gone),
    oneOf("data.b", "ZmFrZS0z", "ZmFrZS00", gone, null),
  ],
  Widget: [
    ...METADATA,
    oneOf("spec.fixed", "a", "a", "b", gone),
    oneOf("spec.size", 1, 2, gone, null),
    oneOf("spec.choice", { a: "1" }, { a: "1", b: "2" }, {}, gone),
    listOf("spec.tags", itself, "a", "b", "c"),
    listOf("spec.steps", itself, "a", "b", "c"),
    listOf(
      "spec.routes",
      ({ host, path = "/" }) => host + path,
      [{ host: "a" }, { host: "a", weight: 1 }],
      { host: "a", path: "/x" },
      [{ host: "b", path: "/", weight: 2 }, { host: "b" }],
    ),
    oneOf(
      "spec.values.x",
      1,
      "one",
      { deep: { er: true } },
      { deep: 1 },
      {},
      [],
      [{ name: "n", a: 1 }],
      [{ name: "n" }, { name: "m" }],
      gone,
      null,
    ),
    oneOf("spec.values.y", true, gone),
  ],
};
