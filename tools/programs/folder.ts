import { resolve } from "node:path";

/** The folder that holds etcd, Kubernetes' programs, kustomize, helm and actionlint. */
export async function programsFolder(): Promise<string> {
  const named = process.env.TRUEUP_BIN_DIR;
  if (!named) throw new Error("Set TRUEUP_BIN_DIR to a folder with etcd, kube-apiserver and kubectl.");
  return resolve(named);
}
