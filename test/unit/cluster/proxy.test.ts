import { expect, test } from "vitest";
import { chooseProxy } from "../../../src/cluster/http/proxy.js";

function proxyFor(server: string, env: Record<string, string>, proxyUrl?: string) {
  const target = {
    context: "c",
    server,
    url: new URL(server),
    namespace: "",
    cluster: { proxyUrl },
    user: {},
  };
  return chooseProxy(target, env)?.url.host;
}

test.each([
  ["*", "https://api.corp.invalid", true],
  ["corp.invalid", "https://corp.invalid", true],
  ["other.invalid, CORP.invalid", "https://api.corp.invalid", true],
  ["corp.invalid", "https://megacorp.invalid", false],
  [".corp.invalid", "https://corp.invalid", false],
  ["*.corp.invalid", "https://api.corp.invalid", true],
  ["corp.invalid:443", "https://corp.invalid", true],
  ["corp.invalid:443", "https://corp.invalid:6443", false],
  ["192.0.2.0/25", "https://192.0.2.127:6443", true],
  ["192.0.2.0/25", "https://192.0.2.128:6443", false],
  ["192.0.2.0/99", "https://192.0.2.1", false],
  ["192.0.2.1", "https://192.0.2.1", true],
  ["2.1", "https://192.0.2.1", false],
  ["2001:db8::/32", "https://[2001:db8::1]", true],
  ["[2001:db8::1]:6443", "https://[2001:db8::1]:6443", true],
  [",", "https://corp.invalid", false],
])("NO_PROXY=%s exempts %s: %s", (NO_PROXY, server, exempt) => {
  expect(proxyFor(server, { HTTPS_PROXY: "proxy:3128", NO_PROXY })).toBe(exempt ? undefined : "proxy:3128");
});

test("the variable follows the server's scheme, and upper case wins", () => {
  const env = { HTTPS_PROXY: "upper:1", https_proxy: "lower:1", http_proxy: "plain:1" };
  expect(proxyFor("https://corp.invalid", env)).toBe("upper:1");
  expect(proxyFor("http://corp.invalid", env)).toBe("plain:1");
  expect(proxyFor("https://corp.invalid", { HTTP_PROXY: "plain:1" })).toBeUndefined();
});

test("proxy-url beats the variables, and only it applies to loopback", () => {
  const env = { HTTPS_PROXY: "variable:1" };
  expect(proxyFor("https://localhost", env)).toBeUndefined();
  expect(proxyFor("https://localhost", { ...env, NO_PROXY: "*" }, "http://file:1")).toBe("file:1");
});
