import { expect, test } from "vitest";
import { secretValuesIn } from "../../../src/manifests/sources/helm/secrets.js";

const base64 = (value) => Buffer.from(value).toString("base64");
const secret = (value, more = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  data: { key: base64(value) },
  ...more,
});

test.each([
  ["trimmed", "hunter2\n", "hunter2"],
  ["line by line", "-----BEGIN KEY-----\nfirst-line\nsecond-line\n", "second-line"],
  ["as a field of JSON", '{"auths":{"a":{"password":"inner-value"}}}', "inner-value"],
  ["as a setting", 'A=1\nTOKEN="inner-value"', "inner-value"],
  ["as a URL's password", "pg://app:inner-value@db/shop", "inner-value"],
  ["by toJson", 'a"b<c', String.raw`a\"b\u003cc`],
  ["by urlquery", "a b/c!", "a+b%2Fc%21"],
  ["as the base64 of bytes", [255, 254, 253, 0], "//79AA=="],
])("a looked-up value is known when a template writes it %s", (_, value, written) => {
  expect(secretValuesIn([secret(value)])).toContain(written);
});

test("lists of Secrets count, but not other kinds, stored releases, or what every key has in common", () => {
  const items = [secret("listed"), secret("release", { type: "helm.sh/release.v1" })];
  const list = { apiVersion: "v1", kind: "SecretList", items };
  expect(secretValuesIn([list, secret("open", { kind: "ConfigMap" })])).toEqual(["listed"]);
  const parts = secretValuesIn([secret("-----BEGIN CERTIFICATE-----\nglobal:\nAAAABBBBCCCC\n")]);
  expect(parts.filter((part) => ["-----BEGIN CERTIFICATE-----", "global:"].includes(part))).toEqual([]);
});

test("a short user name or port is not hidden, but a short password and a long user name are", () => {
  const data = {
    "admin-user": "admin",
    DB_PORT: "5432",
    tls: "true",
    username: "long-name",
    pw: "1234",
    password_db: "abcd",
  };
  const encoded = Object.fromEntries(Object.entries(data).map(([key, value]) => [key, base64(value)]));
  expect(secretValuesIn([secret("", { data: encoded })])).toEqual(["long-name", "1234", "abcd"]);
});
