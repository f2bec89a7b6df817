import { hash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { bcryptLike, isHashOf } from "../../../src/core/generated/bcrypt.js";
import { keepGenerated } from "../../../src/core/generated/keep.js";
import type { Json } from "../../../src/core/objects/json.js";

const b64 = (text) => Buffer.from(text).toString("base64");
const plain = (text) => Buffer.from(text, "base64").toString();
const ALPHANUMERIC = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const ASCII = Array.from({ length: 95 }, (_, k) => String.fromCharCode(32 + k)).join("");

/** A seeded stand-in for Helm's random functions. */
function randomFrom(seed) {
  let calls = 0;
  return (length = 16, alphabet = ALPHANUMERIC) =>
    [...hash("sha512", `${seed}/${calls++}`, "buffer").subarray(0, length)]
      .map((byte) => alphabet[byte % alphabet.length])
      .join("");
}

const secret = (name, data) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, b64(value)])),
});
const configMap = (name, data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data });
const pod = (annotations, spec) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "web", annotations },
  spec,
});

type Setting = { seed?: string | number; values?: Json[]; about?: (k: number) => object };

/** Renders as often as a run would, and gives the objects that it would write. */
function sync(chart, live, { seed = "new", values = [], about = () => ({}) }: Setting = {}) {
  for (let count = 3; ; count++) {
    const renders = Array.from({ length: count }, (_, k) => chart(randomFrom(`${seed}/${k}`)));
    const rendered = renders[0].map((object, k) => ({
      object,
      renders: renders.map((each) => each[k]),
      live: live[k],
      ...about(k),
    }));
    const { objects, uncertain, sensitiveValues } = keepGenerated(rendered, values);
    if (uncertain && count < 8) continue;
    const decisions = objects.map(({ verdicts }) => verdicts.map(({ decision }) => decision));
    return {
      objects: JSON.parse(JSON.stringify(objects.map(({ object }) => object))),
      decisions,
      sensitiveValues,
    };
  }
}
const install = (chart, seed = "old") => chart(randomFrom(seed));

describe("a password that several objects have", () => {
  const shop =
    ({ user = "shop", level = 1, motd = "hi" } = {}) =>
    (random) => {
      const password = random();
      return [
        secret("db", { user, password }),
        configMap("app", {
          url: `db://${user}:${password}@db`,
          auth: `Basic ${b64(`${user}:${password}`)}`,
          ini: `salt=${random()}\nlevel=${level}\n`,
        }),
        configMap("motd", { motd }),
        pod(
          { "checksum/secret": hash("sha256", random()), seen: hash("sha256", password) },
          { secrets: ["db"], maps: ["motd"] },
        ),
      ];
    };
  const live = install(shop());
  const password = plain(live[0].data.password);

  test("stays with all that is made of it, also when other values change", () => {
    const { objects, sensitiveValues } = sync(shop({ motd: "bye" }), live);
    expect(objects).toEqual(live.with(2, configMap("motd", { motd: "bye" })));
    expect(sensitiveValues).toEqual(
      expect.arrayContaining([password, live[1].data.auth, live[3].metadata.annotations.seen]),
    );
    expect(sensitiveValues.join()).not.toContain(live[1].data.ini.slice(5, 21));
  });

  test("stays in a value whose fixed part is edited, and the checksum follows the edit", () => {
    const { objects, decisions } = sync(shop({ user: "store" }), live);
    expect(objects[1].data).toEqual({
      url: `db://store:${password}@db`,
      auth: `Basic ${b64(`store:${password}`)}`,
      ini: live[1].data.ini,
    });
    expect(decisions).toEqual([["kept"], ["carried", "carried", "kept"], [], ["kept", "anew"]]);
  });

  test("stays when a salt beside it is made anew for an edit", () => {
    const { objects, decisions } = sync(shop({ level: 2 }), live);
    expect(objects[1].data.ini).toMatch(/^salt=\w{16}\nlevel=2\n$/);
    expect(decisions).toEqual([["kept"], ["kept", "kept", "anew"], [], ["kept", "kept"]]);
  });

  test("comes back from the other objects when its Secret is missing", () => {
    expect(sync(shop(), live.with(0, undefined)).objects.slice(0, 2)).toEqual(live.slice(0, 2));
  });

  test("is regenerated everywhere, and reaches the objects that a failed run left behind", () => {
    const { objects, decisions } = sync(shop(), live, { about: (k) => ({ regenerate: k === 0 }) });
    expect(decisions).toEqual([["anew"], ["anew", "anew", "kept"], [], ["anew", "anew"]]);
    const retry = sync(shop(), live.with(0, objects[0]), {
      seed: "retry",
      about: (k) => ({ behind: k > 0 }),
    });
    expect(retry.objects.slice(0, 3)).toEqual(objects.slice(0, 3));
    expect(retry.decisions[3]).toEqual(["carried", "anew"]);
  });
});

test("a checksum of Secrets follows one that generates nothing, and no Secret that the pod does not name", () => {
  const chart = (key, other) => (random) => [
    secret("db", { password: random() }),
    secret("api", { key }),
    secret("other", { other }),
    pod({ "checksum/secret": hash("sha256", random()) }, { secrets: ["db", "api"] }),
  ];
  const live = install(chart("a", "a"));
  expect(sync(chart("b", "a"), live).decisions).toEqual([["kept"], [], [], ["anew"]]);
  expect(sync(chart("a", "b"), live).decisions).toEqual([["kept"], [], [], ["kept"]]);
});

test("whatever stands in place of a whole generated value stays, but an empty one is filled", () => {
  const chart = (random) => [secret("db", { a: random(), b: b64(random(16, ASCII)), c: random() })];
  const [made] = sync(chart, [secret("db", { a: "chosen by\nsomeone!", b: "short", c: "" })]).objects;
  expect(Object.values(made.data).map(plain)).toEqual([
    "chosen by\nsomeone!",
    "short",
    expect.stringMatching(/^\w{16}$/),
  ]);
});

test("a generated item is found in its list after others have come or gone", () => {
  const chart = (before, name) => (random) => [
    pod(
      {},
      { args: [...before, "--token", random(), `--salt=${random()}`], env: [{ name, value: random() }] },
    ),
  ];
  const live = install(chart(["--user", "a"], "A"));
  const [{ spec }] = sync(chart(["-v", "--user", "b"], "B"), live).objects;
  expect(spec.args).toEqual(["-v", "--user", "b", ...live[0].spec.args.slice(2)]);
  expect(spec.env[0].value).not.toBe(live[0].spec.env[0].value);
});

test("of values in random order only the order is kept", () => {
  const chart = (names) => {
    let turn = 0;
    return () => {
      const order = turn++ % 2 ? names.toReversed() : names;
      return [pod({}, { args: order, all: order.join(",") })];
    };
  };
  const live = [pod({}, { args: ["b", "c", "a"], all: "b,c,a" })];
  expect(sync(chart(["a", "b", "c"]), live).objects).toEqual(live);
  expect(sync(chart(["a", "b", "d"]), live).objects[0].spec).toEqual({ args: ["a", "b", "d"], all: "a,b,d" });
});

test("a bcrypt hash stays for as long as its password does", () => {
  const bcrypt = (random, password) => `admin:${bcryptLike(`$2a$04$${random(21)}.`, password)}`;
  const given = (password) => (random) => [secret("auth", { auth: bcrypt(random, password) })];
  const live = install(given("first"));
  expect(sync(given("first"), live, { values: [{ password: "first" }] }).objects).toEqual(live);
  expect(sync(given("second"), live, { values: [{ password: "second" }] }).decisions).toEqual([["anew"]]);

  const generated = (random) => {
    const password = random();
    return [secret("plain", { password }), secret("auth", { auth: bcrypt(random, password) })];
  };
  const [kept] = install(generated);
  const { objects } = sync(generated, [kept, undefined]);
  expect(isHashOf(plain(objects[1].data.auth).slice("admin:".length), plain(kept.data.password))).toBe(true);
});

test("no random value is ever taken for an edit, and no edit beside one is missed", () => {
  const kinds = [
    (random) => random(),
    (random) => random(6, "0123456789"),
    (random) => random(32, "0123456789abcdef"),
    (random) => random(20, ASCII),
    (random) => Buffer.from(hash("md5", random()), "hex").toString("base64"),
  ];
  for (let seed = 0; seed < 30; seed++) {
    for (const make of kinds) {
      const chart = (level) => (random) => [
        secret("s", {
          whole: make(random),
          file: `first = ${make(random)}\nlevel = ${level}\nurl = db://user:${make(random)}@host`,
        }),
      ];
      const live = install(chart(1), `old${seed}`);
      expect(
        sync(chart(1), live, { seed }).objects.map(({ data }) => plain(data.file)),
        `seed ${seed}`,
      ).toEqual([plain(live[0].data.file)]);
      expect(sync(chart(2), live, { seed }).decisions, `seed ${seed}`).toEqual([["kept", "anew"]]);
    }
  }
});
