import { Option } from "commander";
import { duration, repeated, wholeNumber } from "./values.js";

const CONNECTION_GROUP = "Connection options:";

/** kubectl's own, and `--concurrency`. Each is named as `ConnectOptions` names it. */
export const CONNECTION_FLAGS = [
  new Option("--kubeconfig <file>", "the kubeconfig, instead of $KUBECONFIG or ~/.kube/config"),
  new Option("--context <context>", "the kubeconfig's context"),
  new Option("--cluster <name>", "the kubeconfig's cluster"),
  new Option("--user <name>", "the kubeconfig's user"),
  new Option("-s, --server <url>", "the API server"),
  new Option("--token <token>", "a bearer token"),
  new Option("--certificate-authority <file>", "the server's certificate authority"),
  new Option("--client-certificate <file>", "a client certificate"),
  new Option("--client-key <file>", "its key"),
  new Option("--insecure-skip-tls-verify", "do not check the server's certificate"),
  new Option("--tls-server-name <name>", "the name in the server's certificate"),
  new Option("--username <name>", "a user for basic authentication"),
  new Option("--password <password>", "its password"),
  new Option("--as <user>", "the user to impersonate"),
  new Option("--as-group <group>", "a group to impersonate (repeatable)").argParser(repeated),
  new Option("--as-uid <uid>", "the UID to impersonate"),
  new Option("--disable-compression", "ask for uncompressed answers"),
  new Option("--request-timeout <duration>", "the limit on one request (default: 60s)").argParser(
    duration("--request-timeout"),
  ),
  new Option("--concurrency <n>", "the most requests in flight to one cluster (default: 32)").argParser(
    wholeNumber("--concurrency", 1),
  ),
].map((option) => option.helpGroup(CONNECTION_GROUP));
