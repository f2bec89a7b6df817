// Around each file of cluster tests.
import tls from "node:tls";
import { afterAll } from "vitest";
import { givenSuffixes } from "../names.js";
import { api } from "../objects.js";

// Tests open thousands of connections, and a system's OpenSSL may prefer a curve that costs many times as much.
tls.DEFAULT_ECDH_CURVE = "X25519:P-256:P-384";

/** Objects that make work for other files' tests, or change their plans, for as long as they exist. */
const LINGERING = [
  ["admissionregistration.k8s.io/v1", "validatingwebhookconfigurations"],
  ["admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"],
  ["apiextensions.k8s.io/v1", "customresourcedefinitions"],
  ["autoscaling/v2", "horizontalpodautoscalers"],
];

const METADATA_ONLY = { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1" };

afterAll(async () => {
  const suffixes = [...givenSuffixes];
  givenSuffixes.clear();
  for (const [apiVersion, plural] of LINGERING) {
    const { items } = await api("GET", `/apis/${apiVersion}/${plural}`, undefined, METADATA_ONLY);
    for (const { name, namespace } of (items ?? []).map(({ metadata }) => metadata)) {
      const path = `${namespace ? `namespaces/${namespace}/` : ""}${plural}/${name}`;
      if (!suffixes.some((suffix) => path.includes(suffix))) continue;
      await api("DELETE", `/apis/${apiVersion}/${path}`).catch((error) => {
        if (error.status !== 404) throw error;
      });
    }
  }
});
